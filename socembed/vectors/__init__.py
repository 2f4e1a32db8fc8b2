"""What the trained vectors say: neighbours, similarities, graphs, coefficients and draws."""
