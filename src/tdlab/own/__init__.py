"""Methods that users write themselves, as a target or as a rule."""
