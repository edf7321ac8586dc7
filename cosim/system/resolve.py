"""Opening, designing and wiring a scenario's components, and finding its faults before the run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from plantloop.components import ModelComponent, PythonComponent, TableComponent
from plantloop.faults import Faults, blaming
from plantloop.fmu.errors import InputError, suggestion
from plantloop.model import Watch, open_component
from plantloop.names import Names
from plantloop.recipe import Context
from plantloop.results.metrics import Metrics
from plantloop.scenario import Scenario
from plantloop.system.designing import Designer, sampled_node
from plantloop.system.nodes import ModelNode, Node, Port, TableNode, signal_of
from plantloop.system.preview import add_previews, looks_ahead
from plantloop.system.spelling import mentions, respelt
from plantloop.system.system import System, locate_component
from plantloop.system.user_code import user_file, user_object
from plantloop.system.wiring import wire
from plantloop.timing import Grid, last_instant

if TYPE_CHECKING:
    from plantloop.tables import Table


def resolve(scenario: Scenario, watch: Watch | None = None) -> System:
    """Return the scenario's system, or raise one `InputError` that lists all that is wrong."""
    with blaming(scenario.title):
        tables = dict(_read_tables(scenario))
        system = System(scenario, _grid(scenario, tables), {})
        try:
            _fill(system, tables, watch)
        except BaseException:
            system.resources.close()
            raise
    return system


@contextmanager
def design_context(scenario: Scenario, name: str) -> Iterator[Context]:
    """Yield what the recipe `name` may ask of its scenario, for training it before any run."""
    with blaming(scenario.title):
        tables, faults = dict(_read_tables(scenario)), Faults()
        system = System(scenario, _grid(scenario, tables), {})
        _add_given_nodes(system, tables, faults, None)
        faults.refuse()
    with system, blaming(f"{scenario.title}: Component {name!r}"):
        yield Designer(system, faults).context(name, at_once=True)


def _add_given_nodes(
    system: System, tables: dict[str, Table], faults: Faults, watch: Watch | None
) -> None:
    scenario = system.scenario
    for name, given in scenario.components.items():
        with faults.collect(f"Component {name!r}"):
            if isinstance(given, ModelComponent):
                system.nodes[name] = _model_node(system, name, given, faults, watch)
            elif isinstance(given, TableComponent):
                system.nodes[name] = _table_node(system, name, given, tables[name])
            elif isinstance(given, PythonComponent):
                system.nodes[name] = _python_node(system, name, given)


def _fill(system: System, tables: dict[str, Table], watch: Watch | None) -> None:
    scenario, faults = system.scenario, Faults()
    _add_given_nodes(system, tables, faults, watch)
    missing = (given for name, given in scenario.components.items() if name not in system.nodes)
    if any(isinstance(given, ModelComponent) for given in missing):
        faults.refuse()  # what is designed on it would only fail too
    designs = Designer(system, faults).design_all()
    system.nodes = {
        name: system.nodes[name] for name in scenario.components if name in system.nodes
    }
    wire(system, designs, faults)
    with faults.collect("Recording"):
        system.stride = system.grid.ticks("'record_interval'", scenario.record_interval)
    if all(name in system.nodes for name in scenario.components):
        _choose_columns(system, faults)
    faults.refuse()
    _hold_discrete_columns(system)
    add_previews(system)


def _read_tables(scenario: Scenario) -> Iterator[tuple[str, Table]]:
    tables = {
        n: each for n, each in scenario.components.items() if isinstance(each, TableComponent)
    }
    mentioned = mentions(scenario) if tables else {}
    for name, given in tables.items():
        with blaming(f"Component {name!r}"):
            yield name, _read_table(scenario, name, given, mentioned.get(name, set()))


def _read_table(scenario: Scenario, name: str, given: TableComponent, asked: set[str]) -> Table:
    """A table is read as a record if its `acceleration` is asked for, and it has no such column."""
    table = respelt(given.read(scenario.folder, scenario.seed, name), asked)
    has_it = (
        s.name == "acceleration" and not (s.unit and s.unit.name == "g") for s in table.signals
    )
    if "acceleration" in asked and not any(has_it):
        return given.replace(record=True).read(scenario.folder)
    return table


def _grid(scenario: Scenario, tables: dict[str, Table]) -> Grid:
    stop = scenario.stop
    if isinstance(stop, str):
        if stop not in tables:
            hint = suggestion(stop, tables) if tables else ""
            raise InputError(f"'stop' is {stop!r}, which is no number and no table. {hint}")
        stop = last_instant(scenario.start, float(tables[stop].time[-1]), scenario.step)
    return Grid.spanning(scenario.start, stop, scenario.step)


def _model_node(
    system: System, name: str, given: ModelComponent, faults: Faults, watch: Watch | None
) -> ModelNode:
    model = replace(open_component(name, given, system.scenario.folder, faults), watch=watch)
    system.files += model.built.files if model.built else [model.fmu.path]
    description = model.description
    # The master ticks periodic clocks by itself; only triggered ones are inputs.
    inputs = [
        variable
        for variable in description.inputs
        if not variable.alias_of
        and (variable.clock is None or variable.clock.interval_variability == "triggered")
    ]
    outputs = [variable for variable in description.outputs if not variable.alias_of]
    if model.built and model.built.note:
        system.notes.append(f"{name}: {model.built.note}")
    return ModelNode(
        name=name,
        every=system.grid.ticks("'period'", given.period),
        inputs=tuple(signal_of(v, element) for v in inputs for element in v.elements),
        outputs=tuple(signal_of(v, element) for v in outputs for element in v.elements),
        origin=Path(given.model).name,
        facts={"FMI": str(description.fmi), "tool": description.tool or "not stated"},
        model=model,
        given=given,
    )


def _table_node(system: System, name: str, given: TableComponent, table: Table) -> TableNode:
    grid, file = system.grid, given.file(system.scenario.folder)
    origin = file.name if file else "a table in the scenario"
    first, last = table.time[0], table.time[-1]
    ends_early = last < grid.stop - max(grid.slack, 1e-9 * abs(grid.stop))
    if ends_early and given.after_end == "hold":
        system.notes.append(f"{origin} ends at {last:g} s; from then on its last row holds.")
    elif ends_early:
        raise InputError(
            f"{origin} ends at {last:.12g} s, before the run does at {grid.stop:.12g} s. "
            f'Extend it, set stop = "{name}", or give the component after_end = "hold".'
        )
    if first >= grid.stop:
        raise InputError(f"{origin} begins at {first:.12g} s, when the run is over. Set 'start'.")
    if first > grid.start + grid.slack:
        system.notes.append(f"{origin} begins at {first:g} s; until then its first row holds.")
    system.files += [file] if file else []
    every = grid.ticks("'period'", given.period)
    hold = given.interpolate == "hold"
    outputs = tuple(replace(s, held=hold or s.kind != "real") for s in table.signals)
    return TableNode(
        name=name, every=every, inputs=(), outputs=outputs, origin=origin, table=table, given=given
    )


def _python_node(system: System, name: str, given: PythonComponent) -> Node:
    folder = system.scenario.folder
    component = user_object(given.python, given.parameters, folder)
    system.files += filter(None, [user_file(given.python, folder)])
    every = system.grid.ticks("'period'", given.period)
    return sampled_node(system, name, every, component, type(component).__name__)


def _hold_discrete_columns(system: System) -> None:
    """A column that drives a switch or a count is never interpolated."""
    discrete = {link.source for link in system.links.values() if link.target.signal.held}
    for node in system.nodes.values():
        if isinstance(node, TableNode):
            node.hold([name for name, port in node.output_ports.items() if port in discrete])


def _choose_columns(system: System, faults: Faults) -> None:
    scenario = system.scenario
    for name in scenario.record:
        with faults.collect("Recording"):
            system.shown += _matching(system, name) if "*" in name else system.ports(name)
    system.shown = list(dict.fromkeys(system.shown))
    if not scenario.metrics:
        return
    everything = (node.port(name) for node in system.components for name in node.names.elements)
    ports = {system.label(port): port for port in everything}
    with faults.collect("Metrics"):
        signals = Metrics(scenario.metrics, Names(ports, "a signal")).signals
        system.measured = [ports[name] for name in signals]


def _matching(system: System, pattern: str) -> list[Port]:
    """`*` matches any part of the name of an input or output."""
    matches = re.compile(".*".join(map(re.escape, re.split(r"\*+", pattern)))).fullmatch
    found = [
        node.port(name)
        for node in system.components
        for name in (*node.input_ports, *node.output_ports)
        if matches(f"{node.name}.{name}") and ("ahead" in pattern or not looks_ahead(name))
    ]
    if not found and pattern != "*":
        locate_component(pattern, system.scenario)
        raise InputError(f"{pattern!r} matches no input or output.")
    return found
