"""Use cases over the database: the one way in for tasks, the web and the command line."""
