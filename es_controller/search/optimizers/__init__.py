"""Candidates out, fitness in. An `Optimizer` here with a `name` is offered as `--optimizer`."""
