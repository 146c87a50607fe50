"""All that holds for any task: naming it, checking it, training aids, and the general back ends."""
