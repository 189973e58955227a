"""The peers that tdlab is timed against."""
