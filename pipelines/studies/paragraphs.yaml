# The attention model of Bluche et al. (2016), pretrained. The pipeline's own two models are the CTC one.
runs:
  synthetic: &synthetic {command: train, synthetic: true, encoder: finetune, recipe: pretrain}
  attention: {command: finetune, model: synthetic, recipe: finetune}
  conditioned-synthetic: {<<: *synthetic, settings: {network: {conditioned: true}}}
  conditioned: {command: finetune, model: conditioned-synthetic, recipe: finetune}

tables:
  - title: MDLSTM models on single lines
    decodings: {greedy: Greedy, default: Default}
    rows: {CTC: finetune, Attention: attention, "Attention, conditioned": conditioned}
paragraphs: attention
