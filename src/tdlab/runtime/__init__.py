"""From settings to running code: parts, their memory, and batches of runs."""
