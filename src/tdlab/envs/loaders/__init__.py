"""Environments and tables that are read from files."""
