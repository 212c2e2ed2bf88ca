"""PAGE and ALTO."""
