# The public collections that the general model and the line finder learn from. docs/model-card.md credits them.
# `files` matches the transcriptions, and `held_out` those that are kept for validation and tests.
# Collections with many hands for their size are repeated.
collections:
  HTR-United/CREMMA-AN-TestamentsDePoilus:
    commit: 8ffa4a8cd40f691d68f188e2ed1c6458bf2d6ec9
    language: fr
    files: '^data/.*\.xml$'
    held_out: '_\d{3}1-|_\d{3}2-'
    repeats: 3
  HTR-United/CREMMA-MSS-17:
    commit: 172906fdb73f671eff4eed696d5377189879b3c4
    language: fr
    files: '^data/.*\.xml$'
    held_out: 'bossuet'
    repeats: 2
  HTR-United/CREMMA-MSS-18:
    commit: e4a89141807513b61c1f750d83da820314c777d8
    language: fr
    files: '^data/.*\.xml$'
    held_out: 'genlis'
    repeats: 2
  HTR-United/CREMMA-MSS-19:
    commit: d8f466de72561cd989f957d75a6743c5d8f0a262
    language: fr
    files: '^data/.*\.xml$'
    held_out: 'veuillot|sand-fadette'
    repeats: 2
  HTR-United/CREMMA-MSS-20:
    commit: f737d0cb53d28edf1573c5956460bfdd58be6267
    language: fr
    files: '^data/.*\.xml$'
    repeats: 2
  HTRomance-Project/modern-roman-languages:
    commit: 4d14c1c6ac83dc034ad1da216470aa81817bee58
    language: fr
    files: '^data/fr/(?!bnf-8-q-piece-1904)(?!.*chocomufin).*\.xml$'
    repeats: 2
  HTR-United/timeuscorpus:
    teaches_layout: false  # its makers say that it is no ground truth for that
    commit: df8ee63837dabe79c511e8aa748f465da5e2d5e5
    language: fr
    files: '/page/.*\.xml$'
  HTR-United/lectaurep-repertoires:
    commit: 3d1c86cf5389265a1ce8b620301d36b4709eb435
    language: fr
    files: '^data/.*\.xml$'
    held_out: 'random-set-2|riant-4'
  HTR-United/lectaurep-mariages-et-divorces:
    commit: 6c4edfb818c0da2390cbeb416ee8d15af8846f11
    language: fr
    files: '\.xml$'
  HTR-United/lectaurep-bronod:
    teaches_layout: false  # its lines cross the columns of its tables
    commit: 1b4ac12dfb41634538b1e7149dd62fd04d5d6dd8
    language: fr
    files: '/page/.*\.xml$'
  alix-tz/peraire-ground-truth:
    commit: 61b321ed05fc1d40e6c6e4351fd2162fd5bff478
    language: fr
    files: '^data/.*\.xml$'
  alix-tz/dataset-celestine-doniau-danest:
    commit: 645616d5cc8ffd0d84fd63284cde0647f17a1167
    language: fr
    files: '\.xml$'
    repeats: 2
  nauman-riaz/DHSD:
    teaches_layout: false  # it has no pages
    commit: ab871d395966c3f1177444a2db847e047b9559b8
    language: de
    files: '^german_hw_data/.*\.png$'
    held_out: 'writer[1-3]/|writer[4-7]/'
    labels: data.csv
    repeats: 2
