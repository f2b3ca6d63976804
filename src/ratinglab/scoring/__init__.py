"""The few forms that fits end in. Each scores coded users and items.

A logged model imports this package where only NumPy, pandas, PyArrow and SciPy are sure to exist.
"""
