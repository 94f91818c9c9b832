"""Inference that stays sound when clusters are few: CR2 and the wild bootstrap."""
