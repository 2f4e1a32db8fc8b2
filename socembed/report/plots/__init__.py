"""Plots, from DataFrames alone. seaborn takes seconds to import, so callers import these when one is drawn."""
