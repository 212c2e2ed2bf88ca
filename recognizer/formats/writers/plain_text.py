"""Plain text: a line for each line of writing, and tabs between the cells of a table."""

from collections.abc import Sequence

from recognizer.formats.writers import Leaf


def write(leaves: Sequence[Leaf]) -> str:
    return "\n".join(leaf.page.text for leaf in leaves)
