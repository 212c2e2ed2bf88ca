# How the model in recognizer/shipped/ is trained. generator.yaml describes its lines, which are drawn on the fly.
model: compact
steps: 14000
seed: 0
settings:
  # Wider than the preset, which is sized for runs of minutes.
  network: {channels: [24, 48, 96], depths: [0, 1, 1], features: 192, mixers: 4}
  optimizer: {learning_rate: 0.007, weight_decay: 0.03}
  training: {validations: 20}
