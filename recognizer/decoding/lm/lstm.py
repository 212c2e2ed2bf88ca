"""A character LSTM language model, for shallow fusion with an attention decoder."""

from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from recognizer.alphabet import Alphabet
from recognizer.decoding.autoregressive import Steps, running_text
from recognizer.runtime.devices import run_recurrent
from synthgen.common.errors import UserError

EMBEDDING = 64
UNKNOWN = 0  # the row of characters outside the alphabet, and of padding; `symbols[i]` has row i + 1
FLOOR = 0.01  # probability spread evenly over the tokens, so that clear writing can overrule the model


class CharacterLstm(nn.Module):
    """P(character | those before it). It has its own alphabet, so one model serves any network."""

    FILE = "lstm.safetensors"

    def __init__(self, alphabet: Alphabet, units: int) -> None:
        super().__init__()
        self.alphabet = alphabet
        self.embedding = nn.Embedding(1 + len(alphabet.symbols), EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, units, batch_first=True)
        self.output = nn.Linear(units, 1 + len(alphabet.symbols))

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def rows(self, text: str) -> Tensor:
        return torch.tensor([self.alphabet.symbols.find(character) + 1 for character in text])

    def negative_log_likelihood(self, lines: list[str]) -> Tensor:
        """Return the nats of these lines and of the space after each, summed."""
        rows = nn.utils.rnn.pad_sequence([self.rows(f" {line} ") for line in lines], True, UNKNOWN).to(self.device)
        logits = self.output(run_recurrent(self.lstm, self.embedding(rows[:, :-1]))).float()
        return F.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten(), ignore_index=UNKNOWN, reduction="sum")

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.lstm.parameters() if weight.ndim > 1]

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / cls.FILE
        try:
            with safe_open(path, "pt") as file:
                model = cls(Alphabet(file.metadata()["alphabet"]), file.get_slice("output.weight").get_shape()[1])
                model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
        except (SafetensorError, RuntimeError, FileNotFoundError, KeyError, TypeError):
            raise UserError(
                f"The language model {path} is missing or damaged. "
                "Copy its folder again, or make one with `recognizer train-lm`."
            ) from None
        return model.eval()


class LstmSteps(Steps):
    def __init__(self, model: CharacterLstm, symbols: str, lines: int) -> None:
        self.model, self.rows = model, model.rows(running_text(symbols)).to(model.device)  # of each token
        self.memory, self.state = [], [torch.zeros(lines, model.lstm.hidden_size, device=model.device)] * 2

    def step(self, tokens: Tensor) -> Tensor:
        model, (hidden, cell) = self.model, self.state
        _, (hidden, cell) = model.lstm(model.embedding(self.rows[tokens.reshape(-1, 1)]), (hidden[None], cell[None]))
        self.state = [hidden[0], cell[0]]
        probabilities = model.output(hidden[0]).softmax(1)[:, self.rows]
        return ((1 - FLOOR) * probabilities + FLOOR / len(self.rows)).log().unflatten(0, tokens.shape)
