# The transformer model, sized and tuned for two cores. docs/transformer.md explains the settings.
train:
  network:
    architecture: transformer
    cnn: {channels: [24, 48, 96], depths: [0, 1, 1], features: 192, mixers: 4}
    features: 128
    heads: 4
    hidden: 256
    encoder_blocks: 1
    decoder_blocks: 2
    dropout: 0
    label_smoothing: 0.05
    typos: 0.05
    ctc_share: 0.5
    guidance: 2
  optimizer:
    learning_rate: 0.006
    weight_decay: 0.06
# Laid over `train` when fine-tuning.
finetune:
  network:
    dropout: 0.1
    typos: 0.15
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
  optimizer:
    learning_rate: 0.003
  training:
    holdout: 0.1
    blending: 2.5
