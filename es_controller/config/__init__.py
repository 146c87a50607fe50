"""Settings in small frozen groups, and reading them from flags, keywords and files."""
