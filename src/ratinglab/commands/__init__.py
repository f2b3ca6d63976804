"""What each entry point does, from checked keys to a tracked run."""
