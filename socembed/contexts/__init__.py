"""The kinds of `Contexts`: ways to describe each use of a word by a vector."""
