# The long recipe: an estimated 6 hours on two cores. Needs IAM, and `python -m nltk.downloader gutenberg`.
seed: 0
device: cpu
launcher: []
fixed_model: null
corpus: [builtin, "nltk:gutenberg"]
held_out_fonts: []
stand_in: null

generate:
  lines: 0  # made on the fly, so that no line repeats
  valid_lines: 500
  settings: {}

pretrain:
  steps: 50000
  settings:
    network: {channels: [32, 64, 128], depths: [0, 1, 2], features: 256, mixers: 6, reach: 4}  # the shipped model's
    optimizer: {learning_rate: 0.005, weight_decay: 0.03}
    training:
      validations: 20

finetune:
  steps: 5000
  settings:
    optimizer: {learning_rate: 0.005}
    training: {batch_size: 64}

evaluate:
  splits: [valid, test]

fewshot:  # the small end of the curve; the study below has the rest
  sizes: [16, 64]
  steps: null
  repeats: 1
  split: valid
  score_lines: null
  settings: {}

studies:
  labels:
    adapt: {steps: 4800}
    few: {settings: {optimizer: {learning_rate: 0.005}}}
    control: {settings: {optimizer: {learning_rate: 0.005}}}
paragraph_scans: null
