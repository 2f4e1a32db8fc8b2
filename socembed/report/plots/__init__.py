"""Plots, from DataFrames alone. seaborn takes seconds to import, so callers import these when one is drawn."""

from socembed._compute.interrupts import safely_interrupted

with safely_interrupted():  # it takes seconds, and brings matplotlib
    import seaborn  # noqa: F401
