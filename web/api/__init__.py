"""The REST API. Each route calls a service, which checks who is asking."""
