# The cpu recipe with larger batches and more lines, on one GPU. Needs IAM, and `python -m nltk.downloader gutenberg`.
seed: 0
device: cuda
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
  steps: 100000
  settings:
    network: {channels: [32, 64, 128], depths: [0, 1, 2], features: 256, mixers: 6, reach: 4}  # the shipped model's
    optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 200}
    synthetic: {uses: 2}
    training:
      batch_size: 128
      validations: 20

finetune:
  steps: 10000
  settings:
    # As in the cpu profile.
    splicing: {share: 0.25, copied: 0.35, start: 0.05, max_lines: 10000}
    augmentation: {gaps: 0.4, spared: 0.2}
    synthetic: {share: 0.05}
    optimizer: {learning_rate: 0.004, decay_share: 0.8}
    training: {batch_size: 64, blending: 0, validations: 20}

evaluate:
  splits: [valid, test]

fewshot:  # the small end of the curve; the study below has the rest
  sizes: [16, 64, 256]
  steps: null
  repeats: 1
  split: valid
  score_lines: null
  settings: {}

studies:
  labels:
    adapt: {steps: 15000, settings: {training: {batch_size: 64}}}
    few: {settings: {optimizer: {learning_rate: 0.005}}}
    control: {settings: {optimizer: {learning_rate: 0.005}}}
paragraph_scans: null
