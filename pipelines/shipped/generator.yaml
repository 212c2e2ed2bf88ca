# The shipped model's synthetic lines. Its language model is built from the same corpus.
corpus: [builtin, "nltk:gutenberg"]
