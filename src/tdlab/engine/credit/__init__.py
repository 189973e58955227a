"""Credit: which estimates a step's error moves."""
