"""A fit with a change, written as a command to paste."""
