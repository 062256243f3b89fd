rule judge:
    """Put one shard of the questions about generated videos to one judge."""
    input:
        "work/plan/judge/{job}.json",
        rig.inputs("judge"),
        ancient(rig.gates_before("judge")),
    output:
        directory("work/judge/{job}"),
    log:
        "logs/judge/{job}.log",
    params:
        version=rig.version("judge"),
    threads: rig.threads
    resources:
        local_gpus=rig.gpus,
    shell:
        "{MEMRIG} stage judge {wildcards.job:q} --log {log:q}"
