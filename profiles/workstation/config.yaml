# memrig holds its own lock, which ends with the process, so a killed run needs no `--unlock`.
nolock: true
rerun-incomplete: true
# One system's failure lets the others finish. The next gate still stops what follows.
keep-going: true
# Shards are few and alike: the default solver only adds seconds.
scheduler: greedy
# Not `code` or `software-env`: installing memrig elsewhere must not rerun a finished run.
rerun-triggers: [mtime, params, input]
quiet: [rules, progress, host, reason]
