"""Gaps, trajectories, change points, associations and scores: contrasts of mean contexts."""
