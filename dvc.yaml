# docs/pipeline.md describes the stages. Each one's folder is `persist`, so that an interrupted run can resume:
# pipelines/stage.py clears it when the params or deps listed here have changed, and moves any model aside.
# IAM's terms forbid passing it on, so no folder with its images or text, or a model that learnt them, is pushed.
vars:
  - pipelines/params.yaml

stages:
  # DVC runs independent stages in this order, so faults in IAM show before any training.
  check:
    cmd: python -m pipelines check
    params:
      - pipelines/params.yaml: [profile, model, iam, start]
      - pipelines/profiles/${profile}.yaml: [pretrain, finetune, fewshot, studies, paragraph_scans]
    outs:
      # Neither cached nor in git, so this stage runs in every queued experiment, and brings IAM along.
      - runs/${profile}/check: {cache: false}

  real:
    cmd: python -m pipelines stage real
    params:
      - pipelines/profiles/${profile}.yaml: [seed, held_out_fonts, stand_in]
    deps:
      - ${iam}
      - pipelines/stages/real.py
      - recognizer/formats
      - recognizer/images
      - recognizer/records.py
      - synthgen
      - fonts
    outs:
      - runs/${profile}/real: {persist: true, push: false}

  generate:
    cmd: python -m pipelines stage generate
    params:
      - pipelines/profiles/${profile}.yaml: [seed, corpus, held_out_fonts, generate]
    deps:
      - pipelines/stages/generate.py
      - synthgen
      - fonts
    outs:
      - runs/${profile}/generate: {persist: true}

  pretrain:
    cmd: python -m pipelines stage pretrain
    params:
      - pipelines/params.yaml: [model]
      - pipelines/profiles/${profile}.yaml: [seed, device, launcher, fixed_model, corpus, pretrain]
    deps:
      - ${start}
      - runs/${profile}/generate
      - pipelines/stages/pretrain.py
      - pipelines/stage.py
      # All that training runs. Later stages depend on it through this stage's output.
      - recognizer/alphabet.py
      - recognizer/cli
      - recognizer/data
      - recognizer/decoding
      - recognizer/deployment.py
      - recognizer/engines.py
      - recognizer/evaluation/metrics.py
      - recognizer/formats
      - recognizer/images
      - recognizer/leaks.py
      - recognizer/limits.py
      - recognizer/line_reader.py
      - recognizer/models
      - recognizer/preparation
      - recognizer/presets
      - recognizer/reader.py
      - recognizer/records.py
      - recognizer/results.py
      - recognizer/runtime
      - recognizer/storage.py
      - recognizer/training
      - recognizer/word_boxes.py
    outs:
      - runs/${profile}/pretrain: {persist: true}

  finetune:
    cmd: python -m pipelines stage finetune
    params:
      - pipelines/profiles/${profile}.yaml: [finetune]
    deps:
      - runs/${profile}/real
      - runs/${profile}/pretrain
      - pipelines/stages/finetune.py
    outs:
      - runs/${profile}/finetune: {persist: true, push: false}

  evaluate:
    cmd: python -m pipelines stage evaluate
    params:
      - pipelines/profiles/${profile}.yaml: [evaluate]
    deps:
      - runs/${profile}/real
      - runs/${profile}/pretrain
      - runs/${profile}/finetune
      - pipelines/stages/evaluate.py
      - recognizer/evaluation
    outs:
      - runs/${profile}/evaluate: {persist: true, push: false}

  fewshot:
    cmd: python -m pipelines stage fewshot
    params:
      - pipelines/profiles/${profile}.yaml: [fewshot]
    deps:
      - runs/${profile}/real
      - runs/${profile}/pretrain
      - pipelines/stages/fewshot.py
      # Not the reports' code: a new layout is no reason to train again.
      - recognizer/evaluation/scoring.py
      - recognizer/studies
    outs:
      - runs/${profile}/fewshot: {persist: true, push: false}

  report:
    cmd: python -m pipelines stage report
    deps:
      - runs/${profile}/evaluate
      - runs/${profile}/fewshot
      - pipelines/stages/report.py
      - pipelines/stages/report.html
      - recognizer/evaluation
    outs:
      - runs/${profile}/report: {persist: true, push: false}

  # Each run inside has a stamp of its own, so a change trains again only the runs that it reaches.
  studies:
    cmd: python -m pipelines studies
    params:
      - pipelines/profiles/${profile}.yaml: [studies, evaluate, paragraph_scans]
    deps:
      - runs/${profile}/real
      - runs/${profile}/pretrain
      - runs/${profile}/finetune
      - pipelines/studies
      - recognizer/studies
      - recognizer/evaluation
    outs:
      - runs/${profile}/studies: {persist: true, push: false}

metrics:
  - runs/${profile}/report/metrics.json

plots:
  - loss:
      title: Training loss
      x: step
      y:
        runs/${profile}/report/pretrain-loss.json: loss
        runs/${profile}/report/finetune-loss.json: loss
  - validation:
      title: Validation CER (synthetic lines in pretraining)
      x: step
      y:
        runs/${profile}/report/pretrain-valid_cer.json: valid_cer
        runs/${profile}/report/finetune-valid_cer.json: valid_cer
  - fewshot:
      title: CER by number of labels
      x: lines
      y_label: CER %
      y:
        runs/${profile}/report/fewshot.json: [pretrained, scratch, pretrained_greedy, scratch_greedy]
