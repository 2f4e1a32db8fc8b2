"""Conditional word embeddings by Bayes-by-Backprop (Han, Gill, Spirling and Cho 2018)."""
