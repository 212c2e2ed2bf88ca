"""Synthetic pages with regions: letters with notes in the margin, spreads and registers."""
