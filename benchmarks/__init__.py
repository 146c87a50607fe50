"""Speed, memory and scores. Run `python -m benchmarks --help` from the project's folder, on an idle machine."""
