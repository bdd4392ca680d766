"""Reading files and frames into a `Table` of untyped cells, and writing rows back out."""
