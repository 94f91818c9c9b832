"""Files and frames become a clean table, whole or in chunks."""
