"""The one check for leaked labels: whether lines that are to be scored were learnt from."""

import base64
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

from recognizer.records import Dataset, Record

LABELS = "labels"  # the key of a run's `label_filter` in a model's provenance
SHORTEST_TELLING_LABEL = 20  # characters, to show that a line was learnt; "Dear Sir" recurs by itself
LONGEST_WRITTEN_LINE = 120  # characters; in running text, no longer run of words is tried
LINES_IN_A_ROW = 3  # in running text, where so many runs of words are tried that single hits come by chance
MOST_LEARNT_SHARE = 0.1  # of the scored text
# About one in 1,000 unknown lines passes for a known one. That is too few to matter here, and too many for anybody
# to find a private line by guessing, unless they know nearly all of it.
_BITS_PER_LABEL, _HASHES = 14.4, 10


def label_filter(texts: Iterable[str]) -> str:
    """Return a Bloom filter of the texts' lines. It recognises them, and holds none of them."""
    lines = {line for text in texts for line in text.split("\n") if is_tracked(line)}
    bits = bytearray(round(len(lines) * _BITS_PER_LABEL / 8))
    for line in lines:
        for byte, bit in _places(line, len(bits)):
            bits[byte] |= 1 << bit
    return base64.b64encode(bits).decode()


def is_tracked(line: str) -> bool:
    """A date or a sum in a known formula has so few values that trying them all would find it."""
    return len(line) >= SHORTEST_TELLING_LABEL and not any(map(str.isdigit, line))


def _places(line: str, size: int) -> Iterator[tuple[int, int]]:
    hashes = hashlib.shake_128(line.encode(errors="replace")).digest(4 * _HASHES)
    for start in range(0, len(hashes), 4):
        yield divmod(int.from_bytes(hashes[start : start + 4], "little") % (8 * size), 8)


@dataclass(frozen=True)
class LearntLabels:
    """What a model, and those that it started from, have learnt from."""

    filters: Sequence[bytes]
    datasets: Sequence[str]  # fingerprints

    @classmethod
    def of(cls, runs: Iterable[Mapping[str, Any]] = (), texts: Iterable[str] = ()) -> Self:
        """`runs` are those of a model's provenance, and `texts` any labels beyond theirs."""
        runs = list(runs)
        filters = [*(run.get(LABELS, "") for run in runs), label_filter(texts)]
        return cls(list(map(base64.b64decode, filters)), [name for run in runs for name in run.get("data", ())])

    def leak_into(self, records: Sequence[Record], dataset: Dataset | None = None) -> bool:
        """Tell whether a score on these records, which come from `dataset`, would be too good."""
        # A dataset's validation and test lines share its fingerprint, and were held out.
        is_trainable = dataset is not None and any(record.split in (None, "train") for record in records)
        if dataset is not None and is_trainable and self.datasets and dataset.fingerprint in self.datasets:
            return True
        return self.share_of(records) > MOST_LEARNT_SHARE

    def share_of(self, records: Sequence[Record]) -> float:
        """Return the share of the text that was learnt. Unlike a fingerprint, this survives copying and more pages."""
        if not any(self.filters):
            return 0.0
        learnt = total = 0
        for record in records:
            lines = record.text.split("\n")
            whole = sum(len(line) for line in lines if self._holds(line))
            learnt += max(whole, self._in_running_text(record.text.split())) if record.is_page else whole
            total += len(record.text)
        return learnt / max(total, 1)

    def _holds(self, line: str) -> bool:
        return is_tracked(line) and any(
            all(bits[byte] >> bit & 1 for byte, bit in _places(line, len(bits))) for bits in self.filters if bits
        )

    def _in_running_text(self, words: Sequence[str]) -> int:
        """Count the characters of learnt lines that follow one another, wherever the text breaks its own lines."""
        starts = [0, *accumulate(len(word) + 1 for word in words)]
        chains: dict[int, tuple[int, int]] = {}  # by the word after it: a chain's number of lines and first word
        learnt: set[int] = set()
        for first in range(len(words)):
            count, head = chains.get(first, (0, first))
            for end in range(first + 1, len(words) + 1):
                if starts[end] - starts[first] > LONGEST_WRITTEN_LINE:
                    break
                if self._holds(" ".join(words[first:end])):
                    chains[end] = max(chains.get(end, (0, 0)), (count + 1, head))
                    if count + 1 >= LINES_IN_A_ROW:
                        learnt.update(range(head, end))
        return sum(len(words[number]) + 1 for number in learnt)
