"""Training the line finder."""
