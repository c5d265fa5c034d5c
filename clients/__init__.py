"""The outside: workflows, judges and users' files."""
