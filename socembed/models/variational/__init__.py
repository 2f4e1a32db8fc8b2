"""The Lightning module for Bayes-by-Backprop and its batches, which `bbp` and `mfvi` share."""
