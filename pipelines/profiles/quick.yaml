# A first run, and CI: a few minutes on two cores. docs/settings.md explains every key.
seed: 0
device: auto
launcher: []
fixed_model: null
corpus: [builtin]

# Only the stand-in uses these. They stay out of training with IAM too, so adding IAM reuses pretraining.
held_out_fonts:
  - bundled:bad-script
  - bundled:cedarville-cursive
  - bundled:covered-by-your-grace
  - bundled:indie-flower
  - bundled:sue-ellen-francisco
  - bundled:zeyada
stand_in: {train: 600, valid: 150, test: 150}

generate:
  lines: 6400
  valid_lines: 100
  settings: {}

pretrain:
  steps: 400
  settings:
    training: {settling_lines: 128}

finetune:
  steps: 100
  iam_steps: 730  # a step on real lines is worth more than one of pretraining
  settings:
    # A run this short overfits little, so it needs few of the usual guards.
    augmentation: {spared: 0.7}
    synthetic: {share: 0}
    optimizer: {rate_factor: 2.5}  # a network that has trained so briefly still has much to learn
    training: {validations: 1, blending: 0, freeze_batch_norm: false}

evaluate:
  splits: [valid]

fewshot:
  sizes: [16, 64, 256]
  steps: 24
  repeats: 1
  split: valid
  score_lines: 100
  settings:
    optimizer: {warmup_steps: 10}
    training: {settling_lines: 32}

studies: {}
paragraph_scans: null
