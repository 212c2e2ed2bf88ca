"""What a collection knows of each page, and the SQLite file that keeps it. Never runs a network."""
