"""A file a question. Each takes a fit and gives a finding."""
