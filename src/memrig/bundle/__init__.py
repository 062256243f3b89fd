"""Bundles: a run's results as one archive that repeats bit for bit and can be checked."""
