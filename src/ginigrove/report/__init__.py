"""Results to figures and HTML. Nothing here reads rows or fits anything."""
