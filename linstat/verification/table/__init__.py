"""The check in which pandas and statsmodels start from the table as read, and not from linstat's design."""
