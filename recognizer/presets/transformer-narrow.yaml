# The `transformer` preset with smaller widths and depths, and no other change. It trains on a CPU.
train:
  network:
    architecture: transformer
    resnet: {channels: [16, 32, 64, 128], blocks: [1, 1, 2, 1]}
    features: 192
    heads: 4
    hidden: 192
    encoder_blocks: 2
    decoder_blocks: 3
    frame_norm: true
    monotonic_start: true
  preparation: {height: 64, spreads: 8.0, squeeze: 0, pitch_weight: 0, upright: false}
  augmentation: {stretch: 0, zoom: 0, shear: 0, shift: 0, gamma: 0}
  optimizer:
    rule: adam
    learning_rate: 2.0e-4
    reference_width: 1024
    betas: [0.9, 0.98]
    warmup_steps: 200
    decay_share: 0.4
    halving_epochs: 20
    weight_decay: 0
  training:
    batch_size: 16
    settling_lines: 0
    checkpoint_seconds: 300
  language_model: false
# Laid over `train` when fine-tuning.
finetune:
  synthetic:
    share: 0
  training:
    holdout: 0.1
