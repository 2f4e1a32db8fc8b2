"""From `Documents` to an `Embedding`. `registry.py` lists the methods, and each has a file of its name."""
