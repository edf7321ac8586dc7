"""What an exported controller consists of, and the FMU variables that show it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plantloop.fmu.description import Unit, Variable, element_names

GENERATION_TOOL = "plantloop controller"
"""Tells a master that the FMU may be read straight after its inputs are set."""

# Many importers of FMI 3 take no arrays, so only a weight that would swamp the description is one.
_MOST_SCALARS = 1_000

# Stands for infinity, which PyFMI cannot read in a description and OMSimulator takes for an error.
_NO_LIMIT = 1e300


@dataclass(frozen=True)
class Port:
    """A scalar input or output. Its `type` is Float64, Int32 or Boolean."""

    name: str
    type: str = "Float64"
    unit: Unit | None = None
    relative: bool = False
    description: str = ""
    start: float = 0.0


@dataclass(frozen=True, eq=False)
class SampledLaw:
    """C from CasADi that defines block(t, y, state, weights) → (u, next state, again)."""

    name: str
    period: float
    source: str
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    state: NDArray[np.float64]
    weights: Mapping[str, NDArray[np.float64]]
    feedthrough: NDArray[np.bool_]  # [output, input]
    most_repeats: int

    @property
    def identifier(self) -> str:
        """The name as C and every file system take it."""
        plain = re.sub(r"[^A-Za-z0-9]", "_", self.name)[:64]
        return plain if plain[:1].isalpha() else f"fmu_{plain}"

    def variables(self, fmi: int) -> list[Variable]:
        """List the inputs, outputs, weights and time. A variable's reference is its place."""
        found: list[Variable] = []
        taken: set[str] = set()
        for causality, ports in (("input", self.inputs), ("output", self.outputs)):
            names = _unique([port.name for port in ports], taken, f"_{causality}")
            for name, port in zip(names, ports, strict=True):
                found.append(_port_variable(name, len(found), causality, port))
        names = _unique(list(self.weights), taken, "_weight")
        for name, value in zip(names, self.weights.values(), strict=True):
            value = value.clip(-_NO_LIMIT, _NO_LIMIT)
            whole = fmi == 3 and value.size > _MOST_SCALARS
            elements = [name] if whole else element_names(name, value.shape)
            starts = [value.ravel()] if whole else value.reshape(-1, 1)
            for element, start in zip(elements, starts, strict=True):
                kind = ("Float64", "parameter", "tunable", "exact")
                shape = value.shape if whole else ()
                found.append(Variable(element, len(found), *kind, shape, tuple(start.tolist())))
        (time,) = _unique(["time"], taken, "_now")
        return [*found, Variable(time, len(found), "Float64", "independent", "continuous")]


def printable(text: str) -> str:
    """Blank out what XML cannot hold."""
    return "".join(character if character.isprintable() else " " for character in text)


def _port_variable(name: str, reference: int, causality: str, port: Port) -> Variable:
    is_input = causality == "input"
    return Variable(
        name,
        reference,
        port.type,
        causality,
        "continuous" if is_input and port.type == "Float64" else "discrete",
        start=(port.start,) if is_input else None,
        unit=port.unit if port.type == "Float64" else None,
        relative=port.relative,
        description=port.description,
    )


def _unique(names: Sequence[str], taken: set[str], suffix: str) -> list[str]:
    """Rename what is `taken` already, arrays as a whole, and add all the names to it."""
    parts = [re.split(r"(?=\[[\d,]+\]$)", printable(name)) for name in names]
    own = {stem for stem, *_ in parts}
    stems = {}
    for stem in sorted(own):
        stems[stem] = stem
        while stems[stem] in taken or (stems[stem] != stem and stems[stem] in own):
            stems[stem] += suffix
        taken.add(stems[stem])
    return [stems[stem] + "".join(index) for stem, *index in parts]
