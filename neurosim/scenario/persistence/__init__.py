"""The `state` section of a saved model: its schema, and how it is captured and restored."""
