# A DVC project of its own, so that `dvc repro` and `dvc status` at the root never touch it. Run `make shipped`.
stages:
  ship:
    cmd: cd ../.. && python -m pipelines ship
    params:
      - params.yaml: [model, steps, seed, settings]
    deps:
      - generator.yaml
      - ../ship.py
      - ../../synthgen
      - ../../fonts
      - ../../recognizer/alphabet.py
      - ../../recognizer/config.py
      - ../../recognizer/data
      - ../../recognizer/decoding
      - ../../recognizer/models
      - ../../recognizer/preparation.py
      - ../../recognizer/presets
      - ../../recognizer/storage.py
      - ../../recognizer/training
    outs:
      # Git tracks it, because it travels in the wheel. The old model stays until the new one is trained.
      - ../../recognizer/shipped: {cache: false, persist: true}
