"""The signals that `ranker` blends. Each scores the whole catalogue from a history."""
