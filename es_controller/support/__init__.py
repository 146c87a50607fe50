"""What every part may use: the naming of the user's code, seeds, the clock, units and versions."""
