"""Compiling users' own functions. They are never cached on disk."""
