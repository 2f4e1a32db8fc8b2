"""Dynamic Bernoulli embeddings (Rudolph and Blei 2018)."""
