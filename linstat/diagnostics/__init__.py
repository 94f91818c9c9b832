"""A fit becomes findings. `diagnose` asks the `questions`, which draw on `evidence` and offer `remedies`.

`classical`, `collinearity` and `validation` are also called by users.
"""
