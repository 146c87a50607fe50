"""The interfaces, and the plain data that crosses them."""
