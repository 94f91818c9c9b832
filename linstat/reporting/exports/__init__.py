"""A finished page as HTML, and its tables in other formats."""
