"""Which of an FMU's variables make up the vectors x, u, y and p."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from plantloop.dynamics.point import Array
from plantloop.fmu.description import Description, Variable
from plantloop.fmu.instance import Instance
from plantloop.names import Names

REAL_TYPES = ("Float64", "Float32")


class Vector:
    """Real variables that are read and written together, element after element."""

    def __init__(self, variables: Iterable[Variable], what: str) -> None:
        self.variables = tuple(v for v in variables if v.type in REAL_TYPES and v.size)
        self.names = Names((name for v in self.variables for name in v.elements), what)
        self.size = len(self.names.elements)
        self.references = np.array([v.reference for v in self.variables], np.uint32)
        self.double = all(v.type == "Float64" for v in self.variables)
        self._cuts = np.cumsum([v.size for v in self.variables], dtype=int)

    def split(self, values: Array) -> list[tuple[Variable, Array]]:
        return list(zip(self.variables, np.split(values, self._cuts), strict=False))

    def get(self, instance: Instance) -> Array:
        if not self.double:
            return np.concatenate([instance.get(v) for v in self.variables], dtype=float)
        values = np.zeros(self.size)
        self._exchange(instance, "Get", values)
        return values

    def set(self, instance: Instance, values: Array) -> None:
        if self.double:
            self._exchange(instance, "Set", np.ascontiguousarray(values, dtype=float))
        else:
            for variable, part in self.split(values):
                instance.set(variable, part)

    def _exchange(self, instance: Instance, verb: str, values: Array) -> None:
        if not self.size:
            return
        arguments = (self.references, len(self.references), values)
        if instance.fmu.description.fmi == 2:
            instance.call(f"{verb}Real", *arguments)
        else:
            instance.call(f"{verb}Float64", *arguments, self.size)

    def attribute(self, name: str, default: float) -> Array:
        """Return `nominal`, `minimum` or `maximum` for every element."""
        stated = [getattr(variable, name) for variable in self.variables]
        filled = np.array([default if value is None else value for value in stated], dtype=float)
        return np.repeat(filled, np.diff(self._cuts, prepend=0))

    def scale(self, typical: Array) -> Array:
        """Return each element's nominal value; where none is stated, |typical| but at least 1."""
        nominal = np.abs(self.attribute("nominal", 0.0))
        return np.where(nominal > 0, nominal, np.maximum(1.0, np.abs(typical)))

    def limits(self) -> tuple[Array, Array]:
        return self.attribute("minimum", -np.inf), self.attribute("maximum", np.inf)

    def scatter(self, centre: Array, radius: Array, random: np.random.Generator) -> Array:
        """Return random values around `centre`, within the limits."""
        return np.clip(centre + radius * random.uniform(-1, 1, self.size), *self.limits())


class Layout:
    """The vectors of one model. Without Model Exchange its states are out of reach."""

    def __init__(self, description: Description, name: str) -> None:
        variables = description.variables
        own = [v for v in variables.values() if v.alias_of is None]
        pairs = description.states if "me" in description.interfaces else ()
        self.x = Vector((_state(variables, state) for state, _ in pairs), f"a state of {name}")
        self.rates = Vector((variables[rate] for _, rate in pairs), f"a derivative of {name}")
        self.u = Vector((v for v in own if v.causality == "input"), f"a real input of {name}")
        self.y = Vector(description.outputs, f"a real output of {name}")
        self.p = Vector(
            (v for v in own if v.causality == "parameter"), f"a real parameter of {name}"
        )
        self.results = [f"der({x})" for x in self.x.names.elements] + list(self.y.names.elements)


def _state(variables: Mapping[str, Variable], name: str) -> Variable:
    """OpenModelica gives a state that is also an output a made-up name. Use the output's."""
    output = variables.get(re.sub(r"(_D_|\$)outputAlias_", "", name), variables[name])
    return replace(output, reference=variables[name].reference)
