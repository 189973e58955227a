"""From a simulator's step function to its model."""
