"""What `read --out` keeps."""
