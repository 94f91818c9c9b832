"""A reader for each file format, and the search for a header and the rows under it."""
