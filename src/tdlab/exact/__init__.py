"""Dynamic programming: the ground truth."""
