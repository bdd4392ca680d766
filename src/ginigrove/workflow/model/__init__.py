"""`Model`, its decision, and its file."""
