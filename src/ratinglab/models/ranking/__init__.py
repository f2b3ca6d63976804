"""The ranking models: they learn what users choose, from ratings or clicks."""
