"""The command line. Commands import what they need when called, because start-up time is part of every command."""
