"""Parameters and seeds in, outcomes out."""
