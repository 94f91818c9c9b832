"""The tables of a paper that stand apart from a report: the sample described, and fits side by side."""
