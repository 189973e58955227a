"""The public classes, and saving them."""
