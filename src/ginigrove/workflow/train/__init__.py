"""Training a `Model` on a table. Start reading at `training`."""
