from recognizer.training.loop.trainer import Trainer  # noqa: F401
