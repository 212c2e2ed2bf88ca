# The models of Bluche et al. with our presets, for two cores. Needs IAM, and `python -m nltk.downloader gutenberg`.
seed: 0
device: auto
launcher: []
fixed_model: mdlstm-ctc
corpus: [builtin, "nltk:gutenberg"]
held_out_fonts: []
stand_in: null

generate:
  lines: 0  # made on the fly, which also gives the attention model words and paragraphs
  valid_lines: 200
  settings:
    text: {mean_length: 20}  # short lines show more line changes for the same work

pretrain:
  steps: 12000
  settings: {}

finetune:
  steps: 8000
  settings: {}

evaluate:
  splits: [valid, test]

fewshot: null

studies:
  paragraphs:
    pretrain: {preset: mdlstm-attention, steps: 6000}
    finetune: {steps: 6000}
paragraph_scans: null  # a folder of whole paragraphs, each beside its .gt.txt
