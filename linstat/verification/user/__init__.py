"""Checking the user's own derivation."""
