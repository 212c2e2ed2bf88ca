# A DVC project of its own, so that `dvc repro` and `dvc status` at the root never touch it. See docs/model-card.md.
# Git tracks the models, because they travel in the wheel. An old one stays until the new one is trained.
stages:
  sieve:
    cmd: cd ../.. && python -m pipelines ship sieve
    deps:
      - ../../recognizer/preparation/sieve.py
      - ../../recognizer/training/sieve_training.py
    outs:
      - ../../recognizer/preparation/sieve.safetensors: {cache: false, persist: true}

  collections:
    cmd: cd ../.. && python -m pipelines ship collections
    deps:
      - collections.yaml
      - ../open_collections.py
      - ../../recognizer/formats
    outs:
      - ../../runs/shipped/collections: {cache: false, persist: true}

  synthetic:
    cmd: cd ../.. && python -m pipelines ship synthetic
    params:
      - params.yaml: [synthetic, decoding]
    deps:
      - synthetic-lines.yaml
      - languages-lines.yaml
      - ../ship.py
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/data
      - ../../recognizer/decoding
      - ../../recognizer/models
      - ../../recognizer/preparation
      - ../../recognizer/presets
      - ../../recognizer/training
    outs:
      - ../../recognizer/shipped: {cache: false, persist: true}

  general:
    cmd: cd ../.. && python -m pipelines ship general
    params:
      - params.yaml: [general, decoding]
    deps:
      - general-lines.yaml
      - ../ship.py
      - ../../runs/shipped/collections
      - ../../recognizer/shipped
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/data
      - ../../recognizer/preparation
      - ../../recognizer/training
    outs:
      - ../../recognizer/general: {cache: false, persist: true}

  finder:
    cmd: cd ../.. && python -m pipelines ship finder
    params:
      - params.yaml: [finder]
    deps:
      - ../ship.py
      - ../../runs/shipped/collections
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/layout/maps.py
      - ../../recognizer/layout/network.py
      - ../../recognizer/training/layout
      - ../../recognizer/training/loop
    outs:
      - ../../recognizer/layout/shipped: {cache: false, persist: true}
