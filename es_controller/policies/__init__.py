"""Models: parameters and an observation in, an action out. A `Model` here with a `name` is offered as `--model`."""
