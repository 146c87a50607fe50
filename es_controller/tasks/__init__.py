"""(parameters, seeds) in, returns out."""
