# The experiments of Kang et al. (2020). The pipeline's own two models are the transformer before and after fine-tuning.
runs:
  seq2seq-synthetic: {command: train, synthetic: true, recipe: seq2seq}
  seq2seq-tuned: {command: finetune, model: seq2seq-synthetic, recipe: finetune}
  # From scratch, a network is regularised as it is in fine-tuning.
  transformer-scratch: {command: train, model: finetune, recipe: scratch}
  seq2seq-scratch: {command: train, model: seq2seq-tuned, recipe: scratch}

  lstm: {command: train-lm, recipe: lstm}
  transformer-tuned-fused: {command: fuse, model: finetune, lm: lstm, recipe: fusion}
  transformer-scratch-fused: {command: fuse, model: transformer-scratch, lm: lstm, recipe: fusion}
  seq2seq-tuned-fused: {command: fuse, model: seq2seq-tuned, lm: lstm, recipe: fusion}
  seq2seq-scratch-fused: {command: fuse, model: seq2seq-scratch, lm: lstm, recipe: fusion}

  whole: &ablation {command: train, model: finetune, recipe: ablation}
  no-image-time: {<<: *ablation, settings: {network: {visual_temporal_encoding: false}}}
  no-text-time: {<<: *ablation, settings: {network: {text_temporal_encoding: false}}}
  no-time: {<<: *ablation, settings: {network: {visual_temporal_encoding: false, text_temporal_encoding: false}}}
  no-visual: {<<: *ablation, settings: {network: {visual_self_attention: false}}}
  no-language: {<<: *ablation, settings: {network: {language_self_attention: false}}}
  no-self: {<<: *ablation, settings: {network: {visual_self_attention: false, language_self_attention: false}}}

  transformer-tuned-20: {command: finetune, model: pretrain, recipe: few, percent: 20}
  transformer-scratch-20: {command: train, model: finetune, recipe: few-scratch, percent: 20}
  seq2seq-tuned-20: {command: finetune, model: seq2seq-synthetic, recipe: few, percent: 20}
  seq2seq-scratch-20: {command: train, model: seq2seq-tuned, recipe: few-scratch, percent: 20}

  transformer-tuned-40: {command: finetune, model: pretrain, recipe: few, percent: 40}
  transformer-scratch-40: {command: train, model: finetune, recipe: few-scratch, percent: 40}
  seq2seq-tuned-40: {command: finetune, model: seq2seq-synthetic, recipe: few, percent: 40}
  seq2seq-scratch-40: {command: train, model: seq2seq-tuned, recipe: few-scratch, percent: 40}

  transformer-tuned-60: {command: finetune, model: pretrain, recipe: few, percent: 60}
  transformer-scratch-60: {command: train, model: finetune, recipe: few-scratch, percent: 60}
  seq2seq-tuned-60: {command: finetune, model: seq2seq-synthetic, recipe: few, percent: 60}
  seq2seq-scratch-60: {command: train, model: seq2seq-tuned, recipe: few-scratch, percent: 60}

  transformer-tuned-80: {command: finetune, model: pretrain, recipe: few, percent: 80}
  transformer-scratch-80: {command: train, model: finetune, recipe: few-scratch, percent: 80}
  seq2seq-tuned-80: {command: finetune, model: seq2seq-synthetic, recipe: few, percent: 80}
  seq2seq-scratch-80: {command: train, model: seq2seq-tuned, recipe: few-scratch, percent: 80}

tables:
  - title: With and without synthetic pretraining
    decodings: {greedy: Greedy, default: Default}
    cost: true
    rows:
      Transformer, pretrained: finetune
      Transformer, from scratch: transformer-scratch
      Seq2seq, pretrained: seq2seq-tuned
      Seq2seq, from scratch: seq2seq-scratch
  - title: Shallow fusion with the LSTM language model
    decodings: {greedy: Unfused, default: Fused}
    rows:
      Transformer, pretrained: transformer-tuned-fused
      Transformer, from scratch: transformer-scratch-fused
      Seq2seq, pretrained: seq2seq-tuned-fused
      Seq2seq, from scratch: seq2seq-scratch-fused
  - title: Ablations of the transformer, from scratch
    decodings: &greedy {greedy: Greedy}
    rows:
      Whole: whole
      No temporal encoding on the image: no-image-time
      No temporal encoding on the text: no-text-time
      No temporal encoding at all: no-time
      No visual self-attention: no-visual
      No language self-attention: no-language
      No self-attention at all: no-self
  - title: By share of the training lines
    decodings: *greedy
    rows:
      Transformer, pretrained, 20%: transformer-tuned-20
      Transformer, pretrained, 40%: transformer-tuned-40
      Transformer, pretrained, 60%: transformer-tuned-60
      Transformer, pretrained, 80%: transformer-tuned-80
      Transformer, from scratch, 20%: transformer-scratch-20
      Transformer, from scratch, 40%: transformer-scratch-40
      Transformer, from scratch, 60%: transformer-scratch-60
      Transformer, from scratch, 80%: transformer-scratch-80
      Seq2seq, pretrained, 20%: seq2seq-tuned-20
      Seq2seq, pretrained, 40%: seq2seq-tuned-40
      Seq2seq, pretrained, 60%: seq2seq-tuned-60
      Seq2seq, pretrained, 80%: seq2seq-tuned-80
      Seq2seq, from scratch, 20%: seq2seq-scratch-20
      Seq2seq, from scratch, 40%: seq2seq-scratch-40
      Seq2seq, from scratch, 60%: seq2seq-scratch-60
      Seq2seq, from scratch, 80%: seq2seq-scratch-80
