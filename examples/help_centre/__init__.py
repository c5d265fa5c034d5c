"""A small retrieval app over a help centre, with its golden set."""
