# The study of Kang et al. with the small presets, for two cores. Needs IAM, and `python -m nltk.downloader gutenberg`.
seed: 0
device: auto
launcher: []
fixed_model: transformer-small
corpus: [builtin, "nltk:gutenberg"]
held_out_fonts: []
stand_in: null

generate:
  lines: 0  # made on the fly, so that no line repeats
  valid_lines: 200
  settings: {}

pretrain:
  steps: 2000
  settings:
    training: {batch_size: 64}

finetune:
  steps: 1000
  settings:
    training: {batch_size: 64}

evaluate:
  splits: [valid, test]

fewshot: null

studies:
  kang:
    seq2seq: {preset: seq2seq-small, steps: 2000, settings: {training: {batch_size: 64}}}
    finetune: {steps: 1000, settings: {training: {batch_size: 64}}}
    scratch: {steps: 3000}  # pretraining's and fine-tuning's together
    lstm: {}
    fusion: {settings: {weight: 0.2}}
    # These three take as long again as all the rest. `null` leaves their tables out.
    ablation:  # guidance would stand in for the temporal encodings
      {steps: 750, settings: {network: {guidance: 0}, language_model: false}}
    few: {steps: 1000, settings: {training: {batch_size: 64}, language_model: false}}
    few-scratch: {steps: 1500, settings: {language_model: false}}
paragraph_scans: null
