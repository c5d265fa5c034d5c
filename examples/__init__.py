"""Projects to copy from. `qualgate demo` runs the help centre."""
