# The attention model of Bluche et al. (2016), pretrained. The pipeline's own two models are the CTC one.
runs:
  synthetic: {command: train, synthetic: true, encoder: finetune, recipe: pretrain}
  attention: {command: finetune, model: synthetic, recipe: finetune}

tables:
  - title: MDLSTM models on single lines
    decodings: {greedy: Greedy, default: Default}
    rows: {CTC: finetune, Attention: attention}
paragraphs: attention
