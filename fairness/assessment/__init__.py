"""Counts, intervals and verdicts."""
