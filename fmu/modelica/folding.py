"""Find the parameters that rumoca offers as tunable although it has compiled their values in."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from plantloop.fmu.modelica.dae import Dae, Declared

_COMPARISONS = {"less", "less_equal", "greater", "greater_equal"}
_SCHEDULES = {"Sample", "Clock", "SubSample", "SuperSample", "ShiftSample", "BackSample"}


def folded_parameters(dae: Dae, flat: Mapping[str, Any]) -> set[str]:
    """Name the parameters that, if set on the FMU, would lose all or part of their effect."""
    by_name = {variable.name: variable for variable in dae.variables}
    scheduled = (by_name[name] for name in _names_in_schedules(flat) if name in by_name)
    pending = [*scheduled, *_in_time_events(dae), *_in_starts(dae), *_in_subscripts(dae)]
    folded: set[str] = set()
    while pending:
        variable = pending.pop()
        if variable.role == "parameter" and variable.name not in folded:
            folded.add(variable.name)
            pending += _read_by(dae, [variable.binding])
    return folded


def _read_by(dae: Dae, expressions: Iterable[int | None]) -> Iterator[Declared]:
    return (read for expression in expressions for _, read in dae.leaves(expression) if read)


def _in_time_events(dae: Dae) -> Iterator[Declared]:
    """The instant of `time > t0` goes into a table."""
    for index, node in dae.graph.nodes.items():
        if node.kind == "binary" and node.data["operator"] in _COMPARISONS:
            kinds = {kind for kind, _ in dae.leaves(index)}
            if "time" in kinds and kinds <= {"time", "parameter", "binder"}:
                yield from _read_by(dae, [index])


def _in_subscripts(dae: Dae) -> Iterator[Declared]:
    """`v[i]` becomes a fixed place in memory, unless the subscript changes during the run."""
    for node in dae.graph.nodes.values():
        count = sum(form != "whole" for form in node.subscripts)
        for subscript in node.children[len(node.children) - count :]:
            if {kind for kind, _ in dae.leaves(subscript)} <= {"parameter", "binder"}:
                yield from _read_by(dae, [subscript])


def _in_starts(dae: Dae) -> Iterator[Declared]:
    """Of all start values, only the fixed ones of continuous variables are computed again."""
    for variable in dae.variables:
        fixed = variable.fixed is not None and all(variable.fixed)
        follows = fixed and variable.role in ("state", "algebraic", "output")
        if not follows and variable.binding is None:
            yield from _read_by(dae, [variable.start])


def _names_in_schedules(flat: Mapping[str, Any]) -> Iterator[str]:
    """The arguments of `sample(start, period)` and of clocks go into a table too."""
    parts = ("equations", "structured_equations", "algorithms", "when_chains")
    pending: list[tuple[Any, bool]] = [(flat[part], False) for part in parts]
    pending += [(variable["binding"], False) for variable in flat["variables"].values()]
    while pending:
        item, inside = pending.pop()
        if isinstance(item, list):
            pending += [(part, inside) for part in item]
        elif isinstance(item, dict):
            if inside and "VarRef" in item:
                yield item["VarRef"]["name"]["name"]
            inside = inside or item.get("BuiltinCall", {}).get("function") in _SCHEDULES
            pending += [(part, inside) for key, part in item.items() if key != "component_ref"]
