"""From a formula and a table to `Documents`: their covariate cells, clusters and hypotheses."""
