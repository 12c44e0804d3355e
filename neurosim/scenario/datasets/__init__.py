"""Build a Dataset from the `data` section of a scenario."""
