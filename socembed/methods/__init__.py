"""Each `method=`: its options, and how it drives the engines."""
