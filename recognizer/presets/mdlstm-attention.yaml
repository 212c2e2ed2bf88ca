# The paragraph reader of Bluche et al. (2016). docs/mdlstm.md lists where it differs from the paper.
train:
  network:
    architecture: mdlstm-attention
  preparation: {pitch: 11.5, max_stretch: 3.0, margin: 12}  # as for mdlstm-ctc
  optimizer:
    learning_rate: 0.007
  training:
    batch_size: 8
  curriculum:
    - {share: 0.1, words: true}
    - {share: 0.1, lines: [1, 1]}
    - {share: 0.1, lines: [2, 2]}
    - {share: 0.7, lines: [1, 4]}
# Laid over `train` when fine-tuning.
finetune:
  optimizer:
    learning_rate: 0.005
  training:
    batch_size: 4  # real passages are long
    holdout: 0.1
  curriculum:
    - {share: 0.3, lines: [1, 2]}
    - {share: 0.4, lines: [2, 5]}
    - {share: 0.3, lines: [1, 12]}
