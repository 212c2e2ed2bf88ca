"""Error rates, reports and attention pictures."""
