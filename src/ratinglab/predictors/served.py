"""The loader inside a logged model, of any format, imports `Served` from here."""

from ratinglab.tracking.pyfunc import Served

__all__ = ["Served"]
