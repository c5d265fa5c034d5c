"""Pure functions: they take values and a time, and touch nothing."""
