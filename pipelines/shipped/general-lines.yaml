# The synthetic lines that the general model learns from, beside the open collections.
# Those are mostly French, so these lean toward English, which no real line teaches, and toward Kurrent.
corpus: [builtin, "nltk:gutenberg"]
old_letters: 0.35
typed: 0.06
text:
  language: {en: 54, de: 16, fr: 2, es: 4, it: 6, pt: 3, nl: 3, pl: 4, cs: 4, sv: 2, fi: 2}
  cells: 0.06
  rare_characters: 0.04
  vocabulary: 0.12  # a long run would otherwise learn to guess words instead of reading them
writer:
  kurrent: {share: 0.7}
paper:
  ruling: {low: 0.1, peak: 0.5, high: 1, share: 0.14}
  neighbours: {low: 0.1, peak: 0.5, high: 1.5, share: 0.15}
  noise: [0, 0.005, 0.06]
  threshold: {low: 0.2, peak: 0.3, high: 0.44, share: 0.08}
