"""The environments that come with tdlab."""
