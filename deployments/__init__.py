"""Prefect deployments, dispatch, and the local stack that `serve` runs."""
