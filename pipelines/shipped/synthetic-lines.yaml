# The lines that the synthetic model learns from. Its English language model is built from the same corpus.
corpus: [builtin, "nltk:gutenberg"]
old_letters: 0.3
text:
  rare_characters: 0.15  # the corpus is English, so accented letters come from here
  vocabulary: 0.12  # a long run would otherwise learn to guess words instead of reading them
paper:  # a long run has time for worse scans
  noise: [0, 0.005, 0.06]
  threshold: {low: 0.2, peak: 0.3, high: 0.44, share: 0.08}
