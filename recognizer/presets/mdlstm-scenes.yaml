# The attention model of Bluche et al. (2016), for a number somewhere in a photograph. `synthgen scenes` makes data.
train:
  network:
    architecture: mdlstm-attention
    photo_height: 64
  augmentation: {stretch: 0.05, zoom: 0.05, shear: 0, shift: 0, elastic: 0, gamma: 0}
  optimizer:
    learning_rate: 0.007
  curriculum:
    - {lines: [1, 1]}
  language_model: false
# Laid over `train` when fine-tuning.
finetune:
  optimizer:
    learning_rate: 0.003
  synthetic:
    share: 0  # it would be handwriting
  training:
    holdout: 0.1
