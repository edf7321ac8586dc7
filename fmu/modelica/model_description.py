"""Complete rumoca's model description: units, experiment, dependencies, honest abilities."""

import math
from collections.abc import Mapping, Set
from contextlib import suppress

from lxml import etree

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.dae import Dae, Declared
from plantloop.fmu.modelica.model_structure import (
    Element,
    add_dependencies,
    mark_calculated,
    numbered,
    state_numbers,
    typed,
)
from plantloop.fmu.modelica.modifiers import array_name
from plantloop.fmu.modelica.outline import EXPERIMENT_SETTINGS, Class
from plantloop.fmu.units import BASE_UNITS, conversion, parse_unit

_DERIVATIVE_FLAGS = (
    "providesDirectionalDerivative",
    "providesDirectionalDerivatives",
    "providesAdjointDerivatives",
)


def complete_description(text: str, model: Class, dae: Dae, folded: Set[str]) -> str:
    """Return the description with all that rumoca knows of the model and does not write."""
    root = etree.fromstring(text.encode(), etree.XMLParser(remove_blank_text=True))
    root.set("modelName", model.name)
    root.set("generationTool", "plantloop with rumoca")
    if model.description:
        root.set("description", " ".join(filter(str.isprintable, model.description.split())))
    for flag in _DERIVATIVE_FLAGS:  # in Co-Simulation, asking for them is an error
        root.findall("CoSimulation")[0].attrib.pop(flag, "")
    _add_experiment(root, model.experiment)
    declared = {variable.name: variable for variable in dae.variables}
    _add_units(root, declared)
    mark_calculated(root, folded)
    add_dependencies(root, dae)
    etree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + etree.tostring(root, encoding="unicode")


def state_nominals(text: str) -> list[float]:
    """Return the nominal size of each element of the state vector."""
    root = etree.fromstring(text.encode())
    variables = numbered(root)
    nominals = []
    for state in (variables[number] for number in state_numbers(root)):
        size = math.prod(int(axis.get("start", 1)) for axis in state.iter("Dimension"))
        nominals += [abs(float(typed(state).get("nominal", 1))) or 1.0] * size
    return nominals


def _add_experiment(root: Element, experiment: Mapping[str, float]) -> None:
    given = {EXPERIMENT_SETTINGS[name]: repr(value) for name, value in experiment.items()}
    if given:
        root.findall("ModelVariables")[0].addprevious(etree.Element("DefaultExperiment", given))


def _add_units(root: Element, declared: Mapping[str, Declared]) -> None:
    shown: dict[str, set[str]] = {"s": set()}
    for element in root.iterfind("ModelVariables/*"):
        real = typed(element)
        name = element.get("name", "")
        variable = declared.get(name) or declared.get(array_name(name))
        if variable is None or real.tag not in ("Real", "Float64"):
            continue
        if quantity := variable.attributes["physical"]["quantity"]:
            real.set("quantity", quantity)
        if variable.attributes["physical"]["type_name"].endswith("TemperatureDifference"):
            real.set("relativeQuantity", "true")
        if unit := variable.attributes["unit"]:
            real.set("unit", unit)
            shown.setdefault(unit, set())
            if _can_show(unit, display := variable.attributes["display_unit"]):
                real.set("displayUnit", display)
                shown[unit].add(display)
    definitions = root.findall("UnitDefinitions")[0]
    definitions[:] = [_definition(unit, shown[unit]) for unit in sorted(shown)]


def _can_show(unit: str, display: str | None) -> bool:
    if not display or display == unit or parse_unit(unit).exponents is None:
        return False
    with suppress(InputError):
        conversion(parse_unit(unit), parse_unit(display), relative=False)
        return parse_unit(unit).exponents == parse_unit(display).exponents
    return False


def _definition(name: str, displays: Set[str]) -> Element:
    unit = parse_unit(name)
    element = etree.Element("Unit", name=name)
    if unit.exponents is not None:
        powers = {base: str(n) for base, n in zip(BASE_UNITS, unit.exponents, strict=True) if n}
        etree.SubElement(element, "BaseUnit", powers | _scale(unit.factor, unit.offset))
    for display in map(parse_unit, sorted(displays)):
        # Unlike BaseUnit, this runs from the unit to the display unit.
        scale = _scale(*conversion(unit, display, relative=False))
        etree.SubElement(element, "DisplayUnit", {"name": display.name} | scale)
    return element


def _scale(factor: float, offset: float) -> dict[str, str]:
    attributes = {"factor": (factor, 1.0), "offset": (offset, 0.0)}
    return {name: repr(value) for name, (value, usual) in attributes.items() if value != usual}
