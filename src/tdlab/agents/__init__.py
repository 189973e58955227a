"""The public classes of the methods, and how agents are saved and loaded."""
