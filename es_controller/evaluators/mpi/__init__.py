"""The evaluator that spreads jobs over MPI ranks and watches them for hangs."""
