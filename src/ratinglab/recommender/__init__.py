"""What a user holds after a fit: predictions, lists, saving and serving."""
