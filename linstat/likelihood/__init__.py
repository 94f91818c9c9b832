"""Families and links: mathematics with no data handling."""
