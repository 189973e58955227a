"""The lab: a page on which to paint a grid and watch the engine learn it."""
