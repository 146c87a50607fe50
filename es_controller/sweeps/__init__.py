"""Many runs in one command: a grid of settings and seeds, or a search for the best setting."""
