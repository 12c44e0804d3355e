"""Build a Network from the `network` section of a scenario."""
