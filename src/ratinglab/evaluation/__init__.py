"""Scores and paired comparisons. Knows no particular model."""
