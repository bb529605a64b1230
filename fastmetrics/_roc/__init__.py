"""Everything that is read off the order of scores."""
