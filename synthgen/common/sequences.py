from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def evenly_spaced(items: Sequence[Item], most: int | None) -> list[Item]:
    count = min(most or len(items), len(items))
    return [items[number * len(items) // count] for number in range(count)]
