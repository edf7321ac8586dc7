"""What is known about one scalar signal."""

from dataclasses import dataclass
from typing import Literal

from plantloop.fmu.description import Unit

Kind = Literal["real", "integer", "boolean", "text", "int64", "uint64"]


@dataclass(frozen=True)
class Signal:
    """A scalar input, output or other variable. An array is one signal for each element.

    Values travel as floats. A `text` travels as its place in a list of texts. An `int64` or
    `uint64` travels as two floats: the nearest one, and what that is short of the value.
    """

    name: str
    kind: Kind = "real"
    unit: Unit | None = None
    description: str = ""
    held: bool = False  # constant between the instants, like a controller's output
    relative: bool = False  # a difference, to which a unit's offset does not apply
    start: float | None = None  # what an input holds while nothing drives it

    @property
    def wide(self) -> bool:
        """Whether it travels as two floats."""
        return self.kind in ("int64", "uint64")
