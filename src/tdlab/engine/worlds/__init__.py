"""Environments, as the loop sees them."""
