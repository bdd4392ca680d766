"""Files and frames to typed columns, and the stored schema. Import from the modules."""
