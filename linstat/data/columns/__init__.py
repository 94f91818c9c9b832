"""From cells to numbers, dates or levels: what each column is."""
