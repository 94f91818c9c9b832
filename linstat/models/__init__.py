"""A file a model, tying the layers above into a frozen fit."""
