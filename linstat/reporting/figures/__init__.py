"""Figures, and the marks and style that they share."""
