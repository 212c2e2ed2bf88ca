# The seq2seq model, sized and tuned for two cores. docs/transformer.md explains the settings.
train:
  network:
    architecture: seq2seq
    cnn: {channels: [24, 48, 96], depths: [0, 1, 1], features: 192, mixers: 4}
    features: 128
    encoder_layers: 1
    decoder_layers: 1
    attention_units: 48
    reach: 5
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
  optimizer:
    learning_rate: 0.0025
  training:
    holdout: 0.1
