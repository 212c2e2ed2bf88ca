# The synthetic lines that the general model learns from, beside the open collections.
# Those are mostly French, so these lean toward what no real line teaches: fast English cursive, and Kurrent.
corpus: [builtin, "nltk:gutenberg"]
old_letters: 0.55
typed: 0.04
text:
  language: {en: 60, de: 14, fr: 1, es: 3, it: 6, pt: 2, nl: 3, pl: 3, cs: 4, sv: 2, fi: 2}
  cells: 0.05
  rare_characters: 0.04
  vocabulary: 0.08  # a long run would otherwise learn to guess words instead of reading them
writer:
  kurrent: {share: 0.7}
  haste: {low: 0.1, peak: 0.7, high: 1, share: 0.3}
  ligatures: {low: 0.1, peak: 0.45, high: 0.85, share: 0.7}
paper:
  ruling: {low: 0.1, peak: 0.5, high: 1, share: 0.14}
  neighbours: {low: 0.1, peak: 0.5, high: 1.5, share: 0.15}
  noise: [0, 0.005, 0.06]
  threshold: {low: 0.2, peak: 0.3, high: 0.44, share: 0.08}
