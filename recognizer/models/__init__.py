"""The architectures. To add one, give its config a fixed `architecture` name and list both here."""

from recognizer.alphabet import Alphabet
from recognizer.models.base import Recognizer
from recognizer.models.compact import Compact, CompactConfig

NetworkConfig = CompactConfig
ARCHITECTURES = {"compact": Compact}


def build_network(config: NetworkConfig, height: int, alphabet: Alphabet) -> Recognizer:
    return ARCHITECTURES[config.architecture](config, height, alphabet)
