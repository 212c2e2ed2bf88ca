# How the model in recognizer/shipped/ is trained. generator.yaml describes its lines, which are drawn on the fly.
model: compact
steps: 100000
seed: 0
settings: {}
