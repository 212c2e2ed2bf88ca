"""What `read --out` keeps, and what is done with it: reading into it, its files, search and export."""
