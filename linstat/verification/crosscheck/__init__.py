"""A fit beside a second solution, from statsmodels where it has one."""
