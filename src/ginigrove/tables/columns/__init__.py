"""What each column means, and its cells as numbers, dates or categories."""
