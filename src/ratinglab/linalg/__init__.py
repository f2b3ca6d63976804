"""Matrix decompositions that several models share."""
