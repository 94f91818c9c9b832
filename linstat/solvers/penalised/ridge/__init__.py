"""Ridge: every k from one spectrum for least squares, and by Newton steps for the other families."""
