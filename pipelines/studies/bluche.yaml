# The models of Bluche et al. (2016), trained as theirs were: on real lines alone.
runs:
  ctc: {command: train, recipe: ctc}
  attention: {command: train, encoder: ctc, recipe: attention}

tables:
  - title: MDLSTM models on single lines
    decodings: {greedy: Greedy}
    rows: {CTC: ctc, Attention: attention}
paragraphs: attention
