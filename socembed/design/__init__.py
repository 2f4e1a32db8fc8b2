"""From a formula and a table to covariate cells, design matrices and hypotheses."""
