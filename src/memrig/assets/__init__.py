"""Datasets and weights: named in a manifest, pinned by checksum, kept in a shared cache."""
