"""Did the word change? The test of whether its contexts depend on a term, with placebos and explanations."""
