"""The bounds that many settings share. They are far above any use, and stop a slip of the finger filling the memory."""

from typing import Annotated

from pydantic import Field

Width = Annotated[int, Field(ge=1, le=4096)]  # units, channels or features of a layer
Depth = Annotated[int, Field(ge=1, le=64)]  # layers or blocks
OptionalDepth = Annotated[int, Field(ge=0, le=64)]
Reach = Annotated[int, Field(ge=1, le=256)]  # frames on each side
