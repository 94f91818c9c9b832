"""A fit becomes findings, a file a question."""
