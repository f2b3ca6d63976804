"""What fitting leaves behind: a few forms that score pairs, and how they are stored.

A logged model imports this package where only NumPy, pandas, PyArrow and SciPy are sure to exist.
"""
