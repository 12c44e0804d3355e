"""Read and write YAML, and report a document's issues by line."""
