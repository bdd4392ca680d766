"""The best split of one node. Start with `gini`, then `search`."""
