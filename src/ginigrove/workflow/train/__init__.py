"""A table to a `Model`. Start with `training`."""
