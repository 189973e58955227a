"""Many runs in one call: planning them, running them anywhere, and comparing them."""
