"""Embedding regression (Rodriguez, Spirling and Stewart 2023) on a la carte embeddings (Khodak et al. 2018)."""
