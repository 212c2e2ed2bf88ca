# A DVC project of its own, so that `dvc repro` and `dvc status` at the root never touch it.
# Run `make shipped` or `make finder`.
stages:
  ship:
    cmd: cd ../.. && python -m pipelines ship
    params:
      - params.yaml: [model, training]
    deps:
      - generator.yaml
      - ../ship.py
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/alphabet.py
      - ../../recognizer/data
      - ../../recognizer/decoding
      - ../../recognizer/models
      - ../../recognizer/preparation
      - ../../recognizer/presets
      - ../../recognizer/storage.py
      - ../../recognizer/training
    outs:
      # Git tracks it, because it travels in the wheel. The old model stays until the new one is trained.
      - ../../recognizer/shipped: {cache: false, persist: true}

  finder:
    cmd: cd ../.. && python -m pipelines ship-finder
    deps:
      - ../ship.py
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/training/layout/clutter.py
      - ../../recognizer/layout/network.py
      - ../../recognizer/training/layout/scenes.py
      - ../../recognizer/training/layout/finder_training.py
      - ../../recognizer/models/compact.py
      - ../../recognizer/models/quick_layers.py
      - ../../recognizer/training/optimizer.py
    outs:
      - ../../recognizer/layout/shipped: {cache: false, persist: true}
