"""The architectures. To add one, give its config a fixed `architecture` name and list both here."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from recognizer.alphabet import Alphabet
from recognizer.models.base import Recognizer
from recognizer.models.compact import Compact, CompactConfig
from recognizer.models.mdlstm.layer import MDLSTM
from recognizer.models.mdlstm.line_network import MdlstmCtc, MdlstmCtcConfig
from recognizer.models.mdlstm.paragraph_network import MdlstmAttention, MdlstmAttentionConfig
from recognizer.models.seq2seq import Seq2Seq, Seq2SeqConfig
from recognizer.models.transformer import Transformer, TransformerConfig

__all__ = ["MDLSTM", "NetworkConfig", "Recognizer", "build_network"]

AnyConfig = CompactConfig | TransformerConfig | Seq2SeqConfig | MdlstmCtcConfig | MdlstmAttentionConfig
ARCHITECTURES: dict[str, Any] = {
    "compact": Compact,
    "transformer": Transformer,
    "seq2seq": Seq2Seq,
    "mdlstm-ctc": MdlstmCtc,
    "mdlstm-attention": MdlstmAttention,
}


def _as_own_config(values: Any) -> Any:
    """Left to the union, a fault's key would hold the architecture's name, which no user writes there."""
    for config in get_args(AnyConfig):
        if isinstance(values, dict) and values.get("architecture") == config.model_fields["architecture"].default:
            return config.model_validate(values)
    return values


NetworkConfig = Annotated[AnyConfig, Field(discriminator="architecture"), BeforeValidator(_as_own_config)]


def build_network(config: NetworkConfig, height: int, alphabet: Alphabet) -> Recognizer:
    return ARCHITECTURES[config.architecture](config, height, alphabet)
