"""Follow links and bindings through nested systems, down to the FMUs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.ssp.structure import Part, Port, Structure
from plantloop.ssp.transformations import Transformation, Value

MOST_HOPS = 500  # system connectors between an output and an input
_MOST_DOTS = 200  # in the path of a component

_Hops = list[tuple[Port, Transformation]]  # each port on the way, and what leads into it


@dataclass(frozen=True)
class Wire:
    """A connection between two components; `keys` are those of a `Connection`."""

    source: Port
    target: Port
    keys: dict[str, Any]


class Flat:
    """The parameters of each FMU, and the wires between components."""

    def __init__(self, structure: Structure) -> None:
        self.parameters: dict[Part, dict[str, Any]] = defaultdict(dict)
        self.wires: list[Wire] = []
        self._bound: dict[Port, Value] = {}
        self._bind(structure)
        for part in structure.parts:
            for name in part.links if part.fmu else ():
                with blaming(f"Connection to {Port(part, name)}"):
                    self._feed(Port(part, name))

    def _bind(self, structure: Structure) -> None:
        named = defaultdict(list)
        for part in structure.parts:
            named[part.name].append(part)
        for owner, binding in structure.bindings:
            for port in _matches(owner, binding.name, named):
                with blaming(f"Parameter {port}"):
                    self._pass(binding.value, [(port, binding.transformation)])

    def _feed(self, target: Port) -> None:
        source, hops = _trace(target)
        variable = source.variable
        if variable and variable.variability == "constant" and variable.start:
            starts = dict(zip(variable.elements, variable.start, strict=True))
            items = (starts[source.name],) if source.name in starts else variable.start
            self._pass(Value(items, source.unit), hops)
        elif source.part.fmu or source.part.table:
            if target.kind != "input":
                raise InputError(
                    f"A parameter cannot follow {source}, which is worked out during the run. "
                    "Bind a value to it instead."
                )
            self.wires.append(Wire(source, target, _keys(source, hops)))
        else:  # it hangs from systems' connectors: the first on the way that has a value gives it
            for passed, port in enumerate([source, *(port for port, _ in hops[:-1])]):
                if port in self._bound:
                    self._pass(self._bound[port], hops[passed:])
                    break

    def _pass(self, value: Value, hops: _Hops) -> None:
        target = hops[-1][0]
        for port, transformation in hops:
            value = transformation.apply(value, port.unit, target.relative)
        self._bound[target] = value
        parameters = self.parameters[target.part]
        parameters.pop(target.name, None)  # a stronger value must also be applied later
        parameters[target.name] = value.items[0] if len(value.items) == 1 else list(value.items)


def _trace(port: Port) -> tuple[Port, _Hops]:
    """Go upstream as far as the links lead."""
    hops: _Hops = []
    while link := port.part.links.get(port.name):
        if len(hops) > MOST_HOPS:
            raise InputError(
                f"It comes from a ring of system connectors, or a chain of more than {MOST_HOPS}, "
                f"through {port}. Connect it to an output."
            )
        hops.append((port, link.transformation))
        port = link.source
    return port, hops[::-1]


def _matches(owner: Part, name: str, named: dict[str, list[Part]]) -> Iterator[Port]:
    """Yield all that a dotted name can mean within `owner`; names of elements may hold dots."""
    pieces = name.split(".", _MOST_DOTS)
    for cut in range(len(pieces)):
        for part in named.get(".".join((*owner.path, *pieces[:cut])), ()):
            port = Port(part, ".".join(pieces[cut:]))
            if port.exists and part.path[: len(owner.path)] == owner.path:
                yield port


def _keys(source: Port, hops: _Hops) -> dict[str, Any]:
    """Compose the conversions and transformations along the way into one gain and offset."""
    target = hops[-1][0]
    relative = source.relative or target.relative
    gain, offset, unit = 1.0, 0.0, source.unit
    for port, transformation in hops:
        if transformation.mapping:
            raise InputError(
                f"A {transformation.mapping} on a connection is not supported. "
                "Map the values inside one of the FMUs."
            )
        factor, shift = transformation.linear(unit, port.unit, relative)
        gain, offset = factor * gain, factor * offset + shift
        unit = transformation.unit_after(unit, port.unit)
    try:
        start, end = (port.variable.unit if port.variable else None for port in (source, target))
        usual = conversion(start, end, relative)
    except InputError:
        usual = None
    if (gain, offset) == usual:
        return {}
    return {"gain": gain, "offset": offset, "convert_units": False}
