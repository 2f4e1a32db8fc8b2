"""Questions about where words are: neighbours, similarities, projections, graphs, coefficients and draws."""
