# The models of Bluche et al. (2016), trained as theirs were: on real lines alone.
runs:
  ctc: {command: train, recipe: ctc}
  lines: &lines {command: train, encoder: ctc, recipe: lines}
  lines-32-128: {<<: *lines, settings: {network: {attention_units: 32}}}
  lines-16-256: {<<: *lines, settings: {network: {state_units: 256}}}
  lines-32-256: {<<: *lines, settings: {network: {attention_units: 32, state_units: 256}}}
  conditioned: {<<: *lines, settings: {network: {conditioned: true}}}
  attention: {command: train, encoder: ctc, recipe: attention}

tables:
  - title: MDLSTM models on single lines
    decodings: {greedy: Greedy}
    rows:
      CTC: ctc
      Attention, 16 attention and 128 state units: lines
      Attention, 32 and 128: lines-32-128
      Attention, 16 and 256: lines-16-256
      Attention, 32 and 256: lines-32-256
      Attention, trained on paragraphs: attention
  - title: A decoder that sees its previous character
    decodings: {greedy: Greedy, default: Beam search}
    rows: {Unconditioned: lines, Conditioned: conditioned}
paragraphs: attention
excerpts: {cutter: ctc, like: lines, one_line: [1, 2, 3, 4, null], two_lines: [1, 2, 3, null]}
