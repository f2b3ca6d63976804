"""Preparing the data, searching, fitting and scoring, here or on a cluster."""
