"""Which lines are held out, and keeping them out of training."""
