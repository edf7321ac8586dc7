"""`plantloop.export`: a controller as an FMU, or a system as SSP."""

from collections.abc import Sequence
from pathlib import Path

from plantloop.fmu.errors import InputError, listing, suggestion
from plantloop.master.collector import Progress
from plantloop.results.output import check_destination
from plantloop.scenario import Scenario
from plantloop.scenario_file import load
from plantloop.system import resolve
from plantloop.system.nodes import BlockNode, ModelNode, Node, TableNode


def export(
    scenario: Scenario | str | Path,
    path: str | Path,
    component: str | None = None,
    *,
    fmi: int = 3,
    platforms: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Write `component` to a `.fmu`, or the whole scenario to a `.ssp`. Return notes on it.

    Each FMU has binaries for this machine and for `platforms`, such as `["x86_64-windows"]`; by
    default, for Linux, Windows and macOS.
    """
    scenario = scenario if isinstance(scenario, Scenario) else load(scenario)
    path = Path(path)
    check_destination(path)
    if path.suffix.lower() == ".ssp" and component is None:
        from plantloop.ssp import write_ssp

        return write_ssp(scenario, path, platforms=platforms, progress=progress)
    if path.suffix.lower() != ".fmu":
        raise InputError(f"Cannot write {path}: a component goes to a .fmu, a system to a .ssp.")
    from plantloop.blocks.export import export_block

    with resolve(scenario) as system:
        blocks = [node.name for node in system.components if isinstance(node, BlockNode)]
        if component is None:
            raise InputError(f"Name the component to export. {suggestion('', blocks)}")
        if component not in scenario.components:
            raise InputError(
                f"There is no component {component!r}. {suggestion(component, blocks)}"
            )
        node = system.nodes[component]
        if not isinstance(node, BlockNode):
            raise InputError(f"{component!r} cannot be exported: {_obstacle(node)}")
        export_block(
            node.traced,
            path,
            name=component,
            period=system.grid.span(node.every),
            fmi=fmi,
            platforms=platforms,
            progress=progress,
        )
        sides = (("Inputs", node.inputs), ("Outputs", node.outputs))
        ports = [
            f"{side}: {listing(s.name for s in signals) or 'none'}." for side, signals in sides
        ]
        return [*system.notes, *ports]


def _obstacle(node: Node) -> str:
    if isinstance(node, ModelNode):
        return "it is a model. 'plantloop build' makes an FMU of a Modelica model."
    if isinstance(node, TableNode):
        return "it is a table. Export the whole system to a .ssp to take it along."
    general = "it runs in Python. Write it as a plantloop.Block, which is compiled."
    return str(getattr(getattr(node, "controller", None), "why_not_compiled", general))
