localrules:
    fetch,


rule fetch:
    """Download and verify one dataset or model. No other rule downloads."""
    input:
        "work/plan/fetch/{job}.json",
    output:
        directory("work/fetch/{job}"),
    log:
        "logs/fetch/{job}.log",
    params:
        version=rig.version("fetch"),
    shell:
        "{MEMRIG} stage fetch {wildcards.job:q} --log {log:q}"
