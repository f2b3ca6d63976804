"""The import path that every logged model holds. It can never move."""
