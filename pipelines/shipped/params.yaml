# How the model in recognizer/shipped/ is trained. generator.yaml describes its lines, which are drawn on the fly.
model: compact
training:
  steps: 23000
  settings:
    # Wider and deeper than the preset, which is sized for runs of minutes.
    network: {channels: [32, 64, 128], depths: [0, 1, 2], features: 256, mixers: 6, reach: 4}
    optimizer: {learning_rate: 0.005, weight_decay: 0.03, warmup_steps: 200, decay_share: 0.8}
    training: {batch_size: 128, validations: 40}
    synthetic: {uses: 2}
