"""Files and frames to a `Table` of untyped cells, and rows back out."""
