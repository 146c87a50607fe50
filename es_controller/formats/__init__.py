"""Our policy file, and other tools' files."""
