# The MDLSTM line reader of Bluche et al. (2016). docs/mdlstm.md lists where it differs from the paper.
train:
  network:
    architecture: mdlstm-ctc
  preparation:
    pitch: 11.5  # frames are 8 pixels wide, and CTC wants about two for each character
    max_stretch: 3.0
    margin: 12
# Laid over `train` when fine-tuning.
finetune:
  optimizer:
    learning_rate: 0.006
  training:
    holdout: 0.1
