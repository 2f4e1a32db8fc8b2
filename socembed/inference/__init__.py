"""What every question shares: the choice of clusters, variances between them, one regression, and corrections."""
