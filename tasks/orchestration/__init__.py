"""Prefect's events and artifacts, the webhook, Dask and the cache."""
