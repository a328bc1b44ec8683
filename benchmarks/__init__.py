"""Benchmarks: `python -m benchmarks`. Every comparison is made side by side in one run."""
