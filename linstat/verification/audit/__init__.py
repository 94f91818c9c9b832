"""The derived score and information summed over all rows, with bounds on their rounding."""
