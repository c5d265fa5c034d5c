"""Settings, results and tables."""
