from recognizer.training.finishing.validation import Validation  # noqa: F401
