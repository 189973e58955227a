"""The Python side of users' code that the compiled loop calls."""
