"""From `Documents` to an `Embedding`. Each method has a folder, and what they share sits beside them."""
