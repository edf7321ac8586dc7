"""Settings for which SSP has no place, and which tools keep in annotations."""

import json
from collections.abc import Iterator
from typing import Any

from plantloop.fmu.description import Description
from plantloop.fmu.errors import InputError, listing
from plantloop.renaming import NameMap, renamed
from plantloop.ssp.documents import Element, children, number, tag

OURS = "org.plantloop"

# A package may set these and no others: it must not name Python code or files elsewhere.
SCENARIO_KEYS = ("step", "seed", "record", "record_interval", "coupling", "metrics", "lone")
COMPONENT_KEYS = ("solver", "solver_step", "tolerance", "event_mode", "period", "names")

_STEP_ATTRIBUTES = ("stepSize", "baseStepSize", "maximumStepSize")


Keys = dict[str, Any]


def our_keys(experiment: Element) -> tuple[Keys, dict[str, Keys]]:
    """Return the keys of the scenario, and of its components, that our annotation holds as JSON.

    Among a component's keys, `name` is its name in the scenario.
    """
    for annotation in children(experiment, "Annotations", "Annotation"):
        if annotation.get("type") == OURS:
            place = f"The {OURS} annotation on line {annotation.sourceline}"
            try:
                keys = dict(json.loads("".join(map(str, annotation.itertext()))))
                components = {name: dict(own) for name, own in keys.pop("components", {}).items()}
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                raise InputError(f"{place} is damaged. Remove it.") from error
            others = set(keys) - set(SCENARIO_KEYS)
            others |= set().union(*components.values()) - {"name", *COMPONENT_KEYS}
            if others:
                raise InputError(f"{place} cannot set {listing(sorted(map(str, others)))}.")
            return keys, components
    return {}, {}


def scenario_names(description: Description, names: NameMap) -> dict[str, str]:
    """Return what a scenario calls an FMU's variables and elements, given its key `names`."""
    variables = renamed(description, names)[1] if names else {}
    return {
        own: name
        for old, new in variables.items()
        for own, name in zip([old.name, *old.elements], [new.name, *new.elements], strict=True)
    }


def annotated_step(owner: Element) -> float | None:
    """Return the step as OMSimulator, libcosim, Ecos or Vico note it."""
    for element in _annotated(owner):
        for attribute in _STEP_ATTRIBUTES:
            if (step := number(element, attribute, 0)) > 0:
                return step
    return None


def omsimulator_master(system: Element) -> str | None:
    """Tell whether OMSimulator runs a system's FMUs as "cs" or as "me"."""
    for element in _annotated(system):
        if tag(element) in ("FixedStepMaster", "VariableStepMaster"):
            return "cs"
        if tag(element) in ("FixedStepSolver", "VariableStepSolver"):
            return "me"
    return None


def _annotated(owner: Element) -> Iterator[Element]:
    for annotation in children(owner, "Annotations", "Annotation"):
        yield from annotation.iter("*")
