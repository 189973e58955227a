"""What a method is: its declaration, its keywords and their defaults."""
