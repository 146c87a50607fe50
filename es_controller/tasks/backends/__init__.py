"""The back ends for a task of the user's: as it is, in batches, or compiled."""
