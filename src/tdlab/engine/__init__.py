"""The parts of the learning loop, and the loop. Arrays in, arrays out: no allocation, I/O or validation."""
