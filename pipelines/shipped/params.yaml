# How the model in recognizer/shipped/ is trained. generator.yaml describes its lines, which are drawn on the fly.
model: compact
rounds:
  - steps: 14000
    settings:
      # Wider than the preset, which is sized for runs of minutes.
      network: {channels: [24, 48, 96], depths: [0, 1, 1], features: 192, mixers: 4}
      optimizer: {learning_rate: 0.007, weight_decay: 0.03}
      training: {validations: 20}
  - steps: 18000
    settings:
      network: {dropout: 0}  # no line is seen twice
      optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 200, decay_share: 0.85}
      training: {validations: 20}
