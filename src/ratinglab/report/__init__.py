"""Figures and the HTML report, from plain tables."""
