rule measure:
    """Compute values for one shard of one evaluation's items, across its systems."""
    input:
        "work/plan/measure/{job}.json",
        rig.inputs("measure"),
        ancient(rig.gates_before("measure")),
    output:
        directory("work/measure/{job}"),
    log:
        "logs/measure/{job}.log",
    params:
        version=rig.version("measure"),
    shell:
        "{MEMRIG} stage measure {wildcards.job:q} --log {log:q}"


rule score:
    """Aggregate values into scores and paired comparisons."""
    input:
        "work/plan/score/{job}.json",
        rig.inputs("score"),
    output:
        directory("work/score/{job}"),
    log:
        "logs/score/{job}.log",
    params:
        version=rig.version("score"),
    shell:
        "{MEMRIG} stage score {wildcards.job:q} --log {log:q}"
