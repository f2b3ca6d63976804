"""Typed settings: how a key is declared and checked, and the keys of each command."""
