"""How much, when and who? Gaps, trajectories, change points, associations and positions: contrasts of mean contexts."""
