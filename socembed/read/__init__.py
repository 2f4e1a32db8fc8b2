"""Read a table of texts from a file or a folder, as people really save them."""
