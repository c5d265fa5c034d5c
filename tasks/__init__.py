"""Prefect tasks: retries, timeouts and artifacts around services."""
