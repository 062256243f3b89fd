"""The benchmarks: items, protocols and scoring, one folder each."""
