"""R's formulas: reading one into terms, and computing its calls on a table."""
