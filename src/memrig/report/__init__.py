"""The report: one folder that opens from disk, made from a run's tables alone."""
