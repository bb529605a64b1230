"""Plain arrays as Matplotlib drawings. Every module here needs the plot extra."""
