"""`minimize`: the training loop on a plain function."""
