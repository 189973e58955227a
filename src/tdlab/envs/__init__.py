"""Environments: finite models, grids and the catalogue."""
