"""The test of whether a word's contexts depend on a term, with its corrections, placebos and explanations."""
