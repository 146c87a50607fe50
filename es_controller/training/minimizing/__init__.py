"""`minimize`: the training loop, with a point in place of a policy and a function in place of episodes."""
