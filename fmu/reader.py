"""Turn modelDescription.xml into a Description.

FMPy's reader is not used here: it refuses clock types and harmless slips, and drops
`relativeQuantity`, clock intervals, unsigned limits and the starts of string arrays.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from lxml.etree import _Element as Element

from plantloop.fmu.archive import parse_xml
from plantloop.fmu.description import (
    Clock,
    Description,
    Experiment,
    Interface,
    InterfaceName,
    Scalar,
    Unit,
    Variable,
)
from plantloop.fmu.errors import InputError
from plantloop.fmu.shapes import with_shapes

INTERFACE_TAGS: dict[InterfaceName, str] = {"cs": "CoSimulation", "me": "ModelExchange"}
_FMI2_TYPES = {
    "Real": "Float64",
    "Integer": "Int32",
    "Boolean": "Boolean",
    "String": "String",
    "Enumeration": "Enumeration",
}
_TYPES = {"Float32", "Float64", "Boolean", "String", "Binary", "Enumeration", "Clock"} | {
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}
_BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd")

Attributes = Mapping[str, str]


def read_description(path: Path, label: str | None = None) -> Description:
    """Read a model description of FMI 2 or 3, forgiving what does not hinder a run."""
    label = label or str(path)
    root = parse_xml(path, label)
    version = root.get("fmiVersion", "")
    if root.tag != "fmiModelDescription":
        raise InputError(f"{label} is no FMI model description: it begins with <{root.tag}>.")
    if not version.startswith(("2.", "3.")):
        raise InputError(
            f"{label} is for FMI {version or 'of no stated version'}, which plantloop does not "
            "run. Export the model again as FMI 2 or FMI 3."
        )
    reader = _Reader(root, 2 if version.startswith("2.") else 3)
    try:
        return with_shapes(reader.description(), label)
    except (KeyError, ValueError) as error:
        cause = f"{error} is missing or undefined" if isinstance(error, KeyError) else error
        raise InputError(
            f"{label}, line {reader.current.sourceline}: {cause}. Export the FMU again."
        ) from error


def _flag(text: str | None) -> bool:
    return text in ("true", "1", "True")


def _number(text: str | None) -> float | None:
    return float(text) if text else None


def _integer(text: str) -> int:
    return int(text.removesuffix(".0"))


def _parser(type_name: str) -> Callable[[str], Any]:
    if type_name.startswith("Float"):
        return float
    return _flag if type_name == "Boolean" else _integer


def _attributes(element: Element) -> dict[str, str]:
    return dict(element.items())  # type: ignore[arg-type]


def _clock(attributes: Attributes) -> Clock:
    def seconds(name: str) -> float | None:
        if f"{name}Counter" in attributes and int(attributes.get("resolution", 0)):
            return int(attributes[f"{name}Counter"]) / int(attributes["resolution"])
        return _number(attributes.get(f"{name}Decimal"))

    variability = attributes.get("intervalVariability", "triggered")
    return Clock(variability, seconds("interval"), seconds("shift") or 0.0)


class _Reader:
    def __init__(self, root: Element, fmi: Literal[2, 3]) -> None:
        self.root = self.current = root  # `current` gives an error its line
        self.fmi = fmi
        self.units: dict[str, Unit] = {}
        self.types: dict[str | None, tuple[Attributes, Mapping[str, int]]] = {}
        self.variables: dict[str, Variable] = {}
        # The file points to a variable by position in FMI 2, and by value reference in FMI 3.
        self.names: dict[int, str] = {}
        self.derivative_of: dict[str, int] = {}

    def _all(self, path: str) -> Iterator[Any]:
        for element in self.root.iterfind(path):
            self.current = element
            yield element

    def description(self) -> Description:
        self.units = {unit.name: unit for unit in map(self._unit, self._all("UnitDefinitions/*"))}
        self._read_types()
        self._read_variables()
        two = self.fmi == 2
        derivatives = self._listed("Derivatives/Unknown" if two else "ContinuousStateDerivative")
        return Description(
            fmi=self.fmi,
            model_name=self.root.get("modelName", ""),
            token=self.root.get("guid" if two else "instantiationToken", ""),
            variables=self.variables,
            interfaces={
                name: self._interface(element)
                for name, tag in INTERFACE_TAGS.items()
                for element in self._all(tag)
            },
            feedthrough=self._feedthrough("Outputs/Unknown" if two else "Output", initial=False),
            initial_feedthrough=self._feedthrough(
                "InitialUnknowns/Unknown" if two else "InitialUnknown", initial=True
            ),
            states=tuple(
                (self.names.get(self.derivative_of.get(name, -1), name), name)
                for name in derivatives
            ),
            event_indicators=int(self.root.get("numberOfEventIndicators") or 0),
            indicator_names=tuple(self._listed("EventIndicator")),
            experiment=next(map(self._experiment, self._all("DefaultExperiment")), Experiment()),
            description=self.root.get("description", ""),
            tool=self.root.get("generationTool", ""),
            log_categories=tuple(each.get("name", "") for each in self._all("LogCategories/*")),
            scheduled_execution=self.root.find("ScheduledExecution") is not None,
        )

    @staticmethod
    def _experiment(element: Element) -> Experiment:
        keys = ("startTime", "stopTime", "stepSize", "tolerance")
        return Experiment(*(_number(element.get(key)) for key in keys))

    @staticmethod
    def _unit(element: Element) -> Unit:
        name, base = element.get("name", ""), element.find("BaseUnit")
        if base is None:
            return Unit(name)
        exponents = tuple(_integer(base.get(symbol, "0")) for symbol in _BASE_UNITS)
        return Unit(name, exponents, float(base.get("factor", 1)), float(base.get("offset", 0)))

    def _interface(self, element: Element) -> Interface:
        attributes = _attributes(element)

        def says(*spellings: str) -> bool:
            return any(_flag(attributes.get(spelling)) for spelling in spellings)

        return Interface(
            identifier=attributes["modelIdentifier"],
            saves_state=says("canGetAndSetFMUstate", "canGetAndSetFMUState"),
            once_per_process=says("canBeInstantiatedOnlyOncePerProcess"),
            directional_derivatives=says(
                "providesDirectionalDerivative", "providesDirectionalDerivatives"
            ),
            variable_step=says("canHandleVariableCommunicationStepSize"),
            fixed_internal_step=_number(attributes.get("fixedInternalStepSize")) or None,
            interpolates_inputs=says("canInterpolateInputs"),
            event_mode=says("hasEventMode"),
            early_return=says("mightReturnEarlyFromDoStep"),
            needs_completed_step=element.tag == "ModelExchange"
            and (
                not says("completedIntegratorStepNotNeeded")
                if self.fmi == 2
                else says("needsCompletedIntegratorStep")
            ),
        )

    def _read_types(self) -> None:
        for element in self._all("TypeDefinitions/*"):
            typed = next(iter(element), element) if self.fmi == 2 else element
            items = {
                item.get("name"): _integer(item.get("value", str(place)))
                for place, item in enumerate(typed.iterfind("Item"), start=1)
            }
            attributes = _attributes(typed)
            attributes.pop("description", None)
            self.types[element.get("name")] = attributes, items

    def _read_variables(self) -> None:
        for place, element in enumerate(self._all("ModelVariables/*"), start=1):
            key = place if self.fmi == 2 else int(element.attrib["valueReference"])
            self.names.setdefault(key, element.attrib["name"])
        for element in self._all("ModelVariables/*"):
            variable = self._variable(element)
            self.variables.setdefault(variable.name, variable)
            for alias in element.iterchildren("Alias"):
                name = alias.attrib["name"]
                text = alias.get("description", variable.description)
                twin = replace(variable, name=name, description=text, alias_of=variable.name)
                self.variables.setdefault(name, twin)

    def _variable(self, element: Element) -> Variable:
        own, type_name = _attributes(element), element.tag
        if self.fmi == 2:
            typed = next(element.iterchildren(*_FMI2_TYPES), None)
            if typed is None:
                raise ValueError(f"the variable {own['name']} has no type")
            own |= _attributes(typed)
            type_name = _FMI2_TYPES[typed.tag]
        if type_name not in _TYPES:
            raise ValueError(f"{type_name} is no type of FMI {self.fmi}")
        inherited, items = self.types.get(own.get("declaredType"), ({}, {}))
        attributes = {**inherited, **own}
        if "derivative" in own:
            self.derivative_of[own["name"]] = int(own["derivative"])
        causality = own.get("causality", "local")
        variability = own.get("variability", "continuous")
        if variability == "continuous" and causality.lower().endswith("parameter"):
            variability = "fixed"
        if variability == "continuous" and not type_name.startswith("Float"):
            variability = "discrete"
        unit = attributes.get("unit")
        return Variable(
            name=own["name"],
            reference=int(own["valueReference"]),
            type=type_name,
            causality=causality,
            variability=variability,
            initial=own.get("initial") or self._default_initial(causality, variability),
            start=self._start(element, type_name, own.get("start")),
            unit=(self.units.get(unit) or Unit(unit)) if unit else None,
            relative=_flag(attributes.get("relativeQuantity")),
            description=own.get("description", ""),
            nominal=_number(attributes.get("nominal")),
            minimum=_number(attributes.get("min")),
            maximum=_number(attributes.get("max")),
            items=items,
            clocks=tuple(self.names[int(key)] for key in own.get("clocks", "").split()),
            clock=_clock(attributes) if type_name == "Clock" else None,
            dimensions=tuple(map(self._dimension, element.iterchildren("Dimension"))),
        )

    def _default_initial(self, causality: str, variability: str) -> str | None:
        if causality == "independent" or (causality == "input" and self.fmi == 2):
            return None
        given = causality in ("parameter", "structuralParameter", "input")
        return "exact" if given or variability == "constant" else "calculated"

    def _start(self, element: Element, kind: str, text: str | None) -> tuple[Scalar, ...] | None:
        if kind not in ("String", "Binary"):
            return tuple(map(_parser(kind), text.split())) if text else None
        texts = [start.get("value", "") for start in element.iterchildren("Start")]
        texts = texts or ([] if text is None else [text])
        return tuple(each if kind == "String" else bytes.fromhex(each) for each in texts) or None

    def _dimension(self, element: Element) -> int | str:
        if size := element.get("start"):
            return int(size)
        return self.names[int(element.attrib["valueReference"])]

    def _target(self, element: Element) -> str:
        return self.names[int(element.attrib["index" if self.fmi == 2 else "valueReference"])]

    def _listed(self, path: str) -> list[str]:
        return [self._target(element) for element in self._all(f"ModelStructure/{path}")]

    def _storage(self, name: str) -> tuple[str, int]:
        """Return what aliases have in common."""
        variable = self.variables[name]
        return variable.type.replace("Enumeration", "Int32"), variable.reference

    def _feedthrough(self, path: str, *, initial: bool) -> dict[str, frozenset[str] | None]:
        inputs: dict[tuple[str, int], list[str]] = {}
        for name, variable in self.variables.items():
            if variable.causality == "input":
                inputs.setdefault(self._storage(name), []).append(name)
        outputs = {
            name: self._storage(name)
            for name, variable in self.variables.items()
            if variable.causality == "output"
        }
        wanted = set(outputs.values())
        declared: dict[tuple[str, int], frozenset[str]] = {}
        for element in self._all(f"ModelStructure/{path}"):
            keys = element.get("dependencies")
            try:
                if keys is not None and (storage := self._storage(self._target(element))) in wanted:
                    knowns = (self._storage(self.names[int(key)]) for key in keys.split())
                    found = frozenset(name for known in knowns for name in inputs.get(known, ()))
                    declared[storage] = found | declared.get(storage, frozenset())
            except KeyError:
                continue  # a list that points nowhere says nothing, which is always safe

        def dependencies(name: str) -> frozenset[str] | None:
            if outputs[name] in inputs:
                return frozenset(inputs[outputs[name]])
            variable = self.variables[name]
            given = variable.variability == "constant" or (initial and variable.initial == "exact")
            return declared.get(outputs[name], frozenset() if given else None)

        return {name: dependencies(name) for name in outputs}
