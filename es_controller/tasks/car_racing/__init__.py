"""A compiled simulator of Gymnasium's CarRacing-v3."""
