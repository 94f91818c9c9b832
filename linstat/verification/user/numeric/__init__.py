"""Trees become numbers: their shapes, values, derivatives, expectations and maxima, at random points."""
