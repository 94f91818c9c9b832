"""What each model adds to a report."""
