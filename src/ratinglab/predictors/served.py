"""The loader inside a logged model, of any format, imports `Served` from here."""

from ratinglab.recommender.served import Served

__all__ = ["Served"]
