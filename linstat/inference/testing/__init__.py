"""Tests of hypotheses, of terms and of nested models."""
