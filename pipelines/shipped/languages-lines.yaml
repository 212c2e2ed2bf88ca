# The lines on which the synthetic model ends its training: every language, Kurrent and type.
corpus: [builtin, "nltk:gutenberg"]
old_letters: 0.4
typed: 0.03
text:
  language: {en: 55, fr: 20, de: 8, es: 2, it: 2, pt: 2, nl: 2, pl: 3, cs: 3, sv: 2, fi: 1}
  cells: 0.04
  rare_characters: 0.04
  vocabulary: 0.08
writer:
  kurrent: {share: 0.5}
paper:
  noise: [0, 0.005, 0.06]
  threshold: {low: 0.2, peak: 0.3, high: 0.44, share: 0.08}
