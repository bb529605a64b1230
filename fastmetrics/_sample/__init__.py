"""A stratified random sample of a map: how many pixels to draw, and which."""
