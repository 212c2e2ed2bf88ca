"""Sets of runs, and the tables of their scores."""
