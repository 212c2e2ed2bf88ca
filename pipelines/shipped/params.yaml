# How the shipped models are trained. Each run starts from the one before, and `lines` describes its synthetic lines.
synthetic:
  - steps: 23000
    lines: synthetic-lines.yaml
    settings:
      # Wider and deeper than the preset, which is sized for runs of minutes.
      network: {channels: [32, 64, 128], depths: [0, 1, 2], features: 256, mixers: 6, reach: 4}
      optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 200, decay_share: 0.8}
      training: {batch_size: 128, validations: 40}
      synthetic: {uses: 2}
  - steps: 3850
    lines: languages-lines.yaml
    start_share: 0.15
    settings:
      network: {summary: 48}
      augmentation: {gaps: 0.3}
      optimizer: {learning_rate: 0.002, weight_decay: 0.03, warmup_steps: 50, decay_share: 0.85, average_steps: 200}
      training: {batch_size: 64, blending: 0, freeze_batch_norm: false}
      synthetic: {uses: 2}
general:
  - steps: 20000
    lines: general-lines.yaml
    start_share: 0.05  # which helps on old English hands
    settings:
      # Unless some real lines stay undistorted, the network comes to take a clean scan for synthetic.
      augmentation: {gaps: 0.3, spared: 0.35}
      optimizer: {learning_rate: 0.003, weight_decay: 0.03, warmup_steps: 50, decay_share: 0.7, average_steps: 200}
      training: {batch_size: 64, validations: 20, holdout: 0, blending: 0, distort_first_use: true, settling_lines: 2048}
      splicing: {share: 0, copied: 0.33, start: 0.3, max_lines: 100000}
      synthetic: {share: 0.4, uses: 2}
decoding:  # chosen on the validation sets
  synthetic: {weight: 0.68, bonus: 2.1}
  general: {weight: 0.56, bonus: 1.3}
finder:  # after its training on synthetic pages
  steps: 11000
  settings:
    holdout: 0
    real_share: 0.6
    unmarked_weight: 0.25
    optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 100, average_steps: 100}
