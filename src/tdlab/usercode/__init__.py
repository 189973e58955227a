"""Users' functions: what they read, and the check that their compiled twins do as Python does."""
