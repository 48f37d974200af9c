"""A dock for each step, and what the docks share."""
