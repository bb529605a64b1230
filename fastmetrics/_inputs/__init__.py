"""Any array-like as flat chunks: their labels, and what in them is skipped."""
