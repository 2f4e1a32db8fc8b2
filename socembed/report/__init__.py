"""Tables for people, made from DataFrames and plain values alone."""
