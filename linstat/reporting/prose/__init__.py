"""Models, terms and numbers in words."""
