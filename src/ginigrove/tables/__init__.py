"""Reading files and frames into typed columns, and the stored schema. Import from the modules."""
