# A small CTC network that trains in minutes on a laptop. docs/training.md lists every setting.
train:
  network:
    architecture: compact
# Laid over `train` when fine-tuning.
finetune:
  optimizer:
    learning_rate: 0.003
  training:
    holdout: 0.1
