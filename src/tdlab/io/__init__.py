"""Reading and writing files, and displays for notebooks."""
