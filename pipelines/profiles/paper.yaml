# The papers' own models, settings and tables, with only the start that docs/transformer.md lists. Needs IAM,
# a GPU and `python -m nltk.downloader gutenberg`. The papers give no lengths, so the steps are our guesses.
seed: 0
device: cuda
launcher: []
fixed_model: transformer
corpus: ["nltk:gutenberg"]
held_out_fonts: []
stand_in: null

generate:
  lines: 138000
  valid_lines: 500
  settings:  # fonts with elastic distortion, black on white, and the corpus's words as they are
    pen: 0
    old_letters: 0
    text: {invented: 0}
    writer: {slant: 0, width: 1, drift: 0, unsteadiness: 0, skew: 0}
    paper: {
      tone: 1, contrast: 1, bleed: 0, grain: 0, shading: 0, ruling: 0, show_through: 0, neighbours: 0,
      underlining: 0, specks: 0, blur: 0, noise: 0, threshold: 0, dotting: 0, squares: 0, curvature: 0,
      margin_line: 0, striking: 0, slack: 0, patchiness: 0}

pretrain:
  steps: 345000  # 40 epochs
  settings: {training: {validations: 20}}

finetune:
  steps: 48600  # 120 epochs, by which the rate has halved five times
  settings: {training: {validations: 20}}

evaluate:
  splits: [valid, test]

fewshot: null

studies:
  kang:
    seq2seq: {preset: seq2seq, steps: 345000, settings: {training: {validations: 20}}}
    finetune: {steps: 48600, settings: {training: {validations: 20}}}
    scratch: {steps: 48600, settings: {training: {validations: 20}}}
    lstm: {steps: 40000, settings: {units: 2400, optimizer: {rule: adam, learning_rate: 0.001, weight_decay: 0}}}
    fusion: {settings: {weight: 0.2}}
    ablation: {steps: 48600, settings: {training: {validations: 20}}}
    few: {steps: 48600, settings: {training: {validations: 20}}}
    few-scratch: {steps: 48600, settings: {training: {validations: 20}}}
  bluche:
    ctc:
      preset: mdlstm-ctc
      steps: 80000
      settings:
        network:
          encoder:
            tile: [2, 2]
            units: [4, 20, 100]
            channels: [12, 32]
            strides: [[4, 2], [4, 2]]
            normalise: false
        preparation: {height: 64, spreads: 8.0, squeeze: 0, pitch_weight: 0, upright: false}
        augmentation: {stretch: 0, zoom: 0, shear: 0, shift: 0, elastic: 0, gamma: 0}
        optimizer: {rule: rmsprop, learning_rate: 0.001, warmup_steps: 1, decay_share: 0, weight_decay: 0}
        training: {batch_size: 8, validations: 20}
        language_model: false
    lines:  # also the recipe of each model for a few words
      preset: mdlstm-attention
      steps: 80000
      settings:
        network:
          encoder:
            tile: [2, 2]
            units: [4, 20, 100]
            channels: [12, 32]
            strides: [[4, 2], [4, 2]]
            normalise: false
          guide_weight: 0
          ctc_weight: 0
          keys: 80
          coverage: false
        preparation: {height: 64, spreads: 8.0, squeeze: 0, pitch_weight: 0, upright: false}
        augmentation: {stretch: 0, zoom: 0, shear: 0, shift: 0, elastic: 0, gamma: 0}
        optimizer: {rule: rmsprop, learning_rate: 0.001, warmup_steps: 1, decay_share: 0, weight_decay: 0}
        training: {batch_size: 8, validations: 20}
        language_model: true  # for the one column with beam search
        curriculum: [{lines: [1, 1]}]
    attention:
      preset: mdlstm-attention
      steps: 200000
      settings:
        network:
          encoder:
            tile: [2, 2]
            units: [4, 20, 100]
            channels: [12, 32]
            strides: [[4, 2], [4, 2]]
            normalise: false
          guide_weight: 0
          ctc_weight: 0
          keys: 80
          coverage: false
          max_pixels: 4000000  # a whole form at this scale
        preparation: {height: 64, spreads: 8.0, squeeze: 0, pitch_weight: 0, upright: false}
        augmentation: {stretch: 0, zoom: 0, shear: 0, shift: 0, elastic: 0, gamma: 0}
        optimizer: {rule: rmsprop, learning_rate: 0.001, warmup_steps: 1, decay_share: 0, weight_decay: 0}
        training: {batch_size: 8, validations: 20}
        language_model: false
        curriculum:  # it ends on whole paragraphs, the longest of which has 13 lines
          - {share: 1, lines: [1, 1]}
          - {share: 1, lines: [1, 2]}
          - {share: 2, lines: [2, 4]}
          - {share: 2, lines: [4, 8]}
          - {share: 4, lines: [13, 13]}
paragraph_scans: null
