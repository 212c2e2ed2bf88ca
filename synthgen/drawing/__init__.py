"""From a writer to letter forms, pen, ink, paper and page."""
