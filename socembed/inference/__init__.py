"""Tests and comparisons of words. Everything here that faces the user returns a DataFrame."""
