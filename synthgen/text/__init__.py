"""What is written: text sampled from a corpus, or invented."""
