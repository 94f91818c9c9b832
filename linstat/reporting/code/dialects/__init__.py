"""A design's formula in other programs' words."""
