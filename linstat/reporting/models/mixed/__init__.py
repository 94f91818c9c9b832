"""What a report adds for a mixed model."""
