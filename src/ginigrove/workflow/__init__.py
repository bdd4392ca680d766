"""From a table to a saved decision."""
