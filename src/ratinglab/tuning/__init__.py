"""The search, and where its work runs."""
