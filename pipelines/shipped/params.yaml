# How the shipped models are trained. The *-lines.yaml files describe their synthetic lines.
synthetic:
  steps: 23000
  settings:
    # Wider and deeper than the preset, which is sized for runs of minutes.
    network: {channels: [32, 64, 128], depths: [0, 1, 2], features: 256, mixers: 6, reach: 4}
    optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 200, decay_share: 0.8}
    training: {batch_size: 128, validations: 40}
    synthetic: {uses: 2}
general:
  - steps: 18000
    settings:
      network: {dropout: 0}
      augmentation: {gaps: 0.3}
      optimizer: {learning_rate: 0.003, weight_decay: 0.03, warmup_steps: 50, decay_share: 0.85, average_steps: 200}
      training: {batch_size: 32, validations: 20, holdout: 0, blending: 0, distort_first_use: true}
      splicing: {share: 0}
      synthetic: {share: 0.45}
  # That run distorts every real line and no synthetic one, so the network comes to take a clean scan for synthetic.
  # This one shows it both kinds clean, with its batch norms fixed as they are in reading.
  - steps: 2000
    settings:
      network: {dropout: 0}
      optimizer: {learning_rate: 0.001, weight_decay: 0.03, warmup_steps: 20, decay_share: 1, average_steps: 200}
      training: {batch_size: 32, holdout: 0, blending: 0, freeze_batch_norm: true, settling_lines: 0}
      splicing: {share: 0}
      synthetic: {share: 0.5}
synthetic_share: 0.06  # of the synthetic model's weights in the general one, which helps it on old English hands
finder:  # after its training on synthetic pages
  steps: 11000
  settings:
    holdout: 0
    real_share: 0.6
    unmarked_weight: 0.25
    optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 100, average_steps: 100}
