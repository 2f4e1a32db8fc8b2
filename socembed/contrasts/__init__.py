"""How much, how often, when and who? Curves, leads, gaps, dates, rates, trajectories and associations."""
