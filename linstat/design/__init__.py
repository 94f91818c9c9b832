"""A formula and a table become blocks of float64 rows."""
