"""The jobs that a user asks for, from a table to a saved decision."""
