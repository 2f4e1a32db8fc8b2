"""What every question shares about clusters: which columns they are, and how two of them combine."""
