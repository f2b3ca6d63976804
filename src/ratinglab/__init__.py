"""Fast, accurate rating prediction as an MLflow project."""
