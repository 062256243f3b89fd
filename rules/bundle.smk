rule bundle:
    """Write the run's results as one archive. Only `snakemake bundle` asks for it."""
    input:
        rig.everything(),
    output:
        "bundle.zip",
    shell:
        "{MEMRIG} bundle . -o {output:q}"
