"""Which letters can be drawn, and their outlines."""
