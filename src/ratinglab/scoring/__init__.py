"""The few forms that fits end in. Each scores coded users and items.

A logged model imports this package where only NumPy, pandas, PyArrow, SciPy and threadpoolctl are
sure to exist.
"""
