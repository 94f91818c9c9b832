"""A whole derivation, a line a step: its text is cut into chains, read, and checked link by link."""
