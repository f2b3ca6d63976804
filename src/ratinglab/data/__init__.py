"""Files become one immutable `Ratings`; splits cut it."""
