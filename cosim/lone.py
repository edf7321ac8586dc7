"""The scenario of a model that runs alone, on its default experiment."""

import math
import re
from pathlib import Path
from typing import Any

from plantloop.components import ModelComponent, TableComponent
from plantloop.fmu.description import Description
from plantloop.fmu.errors import InputError, suggestion
from plantloop.model import open_component
from plantloop.scenario import Scenario
from plantloop.timing import RELATIVE_SLACK, last_instant

DEFAULT_STEPS = 500
INPUT_TABLE = "input"


def lone_scenario(
    path: Path,
    *,
    stop: float | None = None,
    step: float | None = None,
    inputs: Path | None = None,
    **keys: Any,
) -> Scenario:
    """Make the scenario; `inputs` is a table, to be connected by `with_inputs_wired`."""
    name = re.sub(r"\W", "_", path.stem)
    name = "model" if name in ("", INPUT_TABLE) else name
    given = ModelComponent(model=path, **{k: v for k, v in keys.items() if v})
    description = open_component(name, given, Path.cwd()).description
    components: dict[str, Any] = {name: given}
    end = description.experiment.stop
    if inputs is not None:
        # The input files that come with FMUs end at their last change, not at the stop time.
        holds = end and stop is None
        components[INPUT_TABLE] = TableComponent(
            table=inputs, after_end="hold" if holds else "refuse"
        )
        end = end or float(components[INPUT_TABLE].read(Path()).time[-1])
    start = description.experiment.start or 0.0
    step, stop = _grid(description, start, end or start + 1.0, step, stop)
    return Scenario(
        title=path.name,
        start=start,
        stop=stop,
        step=step,
        components=components,
        record=_recorded(name, description),
        lone=name,
    )


def with_inputs_wired(scenario: Scenario) -> Scenario:
    """Let the columns of the input table drive the inputs of the same names."""
    name, table = scenario.lone or "", scenario.components.get(INPUT_TABLE)
    given = scenario.components[name]
    if not isinstance(table, TableComponent) or not isinstance(given, ModelComponent):
        return scenario
    description = open_component(name, given, scenario.folder).description
    columns = [signal.name for signal in table.read(scenario.folder).signals]
    inputs = [element for variable in description.inputs for element in variable.elements]
    by_case = {element.lower(): element for element in inputs}
    by_case.update({element: element for element in inputs})
    connect = {}
    for column in columns:
        target = by_case.get(column) or by_case.get(column.lower())
        if target is not None:
            connect[f"{name}.{target}"] = f"{INPUT_TABLE}.{column}"
        # A result of the same model may serve as its input; its other columns are of no concern.
        elif column not in description.elements:
            raise InputError(
                f"{table.table}: the column {column!r} is not an input of the model. "
                + suggestion(column, inputs)
            )
    return scenario.replace(connect=connect)


def _recorded(name: str, description: Description) -> list[str]:
    """Its inputs and outputs; for a model with no outputs, what a user would look at instead."""
    if description.outputs:
        return [f"{name}.*"]
    varying = [
        f"{name}.{variable.name}"
        for variable in description.variables.values()
        if variable.causality == "local"
        and variable.variability in ("continuous", "discrete")
        and not variable.name.startswith(("der(", "_"))
        and not (variable.clocks or variable.clock)
    ]
    return [f"{name}.*"] * bool(description.inputs) + varying


def _grid(
    description: Description, start: float, end: float, step: float | None, stop: float | None
) -> tuple[float, float]:
    """Fill in the step and the stop time so that they fit; what the user gave stays."""
    cs = description.interfaces.get("cs")
    fixed = cs.fixed_internal_step if cs else None
    span = max((end if stop is None else stop) - start, 0.0)
    if step is None and span:
        step = description.experiment.step or span / DEFAULT_STEPS
        if fixed:
            step = fixed * math.gcd(max(round(step / fixed), 1), round(span / fixed))
        else:
            step = span / math.ceil(span / step * (1 - RELATIVE_SLACK))
    step = step or 1.0
    return step, last_instant(start, end, step) if stop is None else stop
