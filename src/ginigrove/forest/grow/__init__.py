"""Growing trees on a ranked table: bags, depth-first growth and pruning."""
