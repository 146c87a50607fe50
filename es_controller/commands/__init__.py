"""One command from start to end. The command line and the Python interface both call these."""
