"""The forms that ranking models end in. Each scores items from a history."""
