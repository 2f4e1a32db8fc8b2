"""From texts to token ids, and from token ids to counts of word pairs. Nothing here knows of covariates."""
