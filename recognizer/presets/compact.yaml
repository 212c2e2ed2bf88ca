# A small CTC network that trains in minutes on a laptop. docs/settings.md lists every setting.
train:
  network:
    architecture: compact
    summary: 32
  augmentation:
    stretch: 0.12
    zoom: 0.1
    shear: 0.15
    shift: 0.03
    drift: 1.0
    elastic: 0.03
    knot_spacing: 0.3
    gamma: 0.35
    thickness: 0.3
    fading: 0.2
    clutter: 0.2
    gaps: 0.6
# Laid over `train` when fine-tuning.
finetune:
  network:
    dropout: 0
  augmentation:
    gaps: 0.3
  optimizer:
    learning_rate: 0.003
    weight_decay: 0.05
  training:
    length: 560  # a longer run learns one hand's lines by heart, and reads new ones no better
    holdout: 0.1
    blending: 2.5
    freeze_batch_norm: true  # the statistics of a small batch of one hand are mostly noise
  splicing:
    share: 0.5
    copied: 0.3
# Laid over `train` when adapting. docs/adapting.md explains both.
adapt:
  network:
    dropout: 0.1
  optimizer:
    learning_rate: 0.003
    weight_decay: 0.05
    average_steps: 100  # the average reads the lines, and reads them better than the network in training
  training:
    blending: 3.5
  synthetic:
    share: 0.2
  adaptation: {}
