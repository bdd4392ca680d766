"""A ranked table to trees: bags, depth-first growth and pruning."""
