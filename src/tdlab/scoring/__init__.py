"""How good an agent is: exactly, or by simulation."""
