"""The one training loop, for any network that has a loss."""
