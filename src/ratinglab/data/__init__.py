"""The types that hold ratings, ids and facts, and the splits that cut them."""
