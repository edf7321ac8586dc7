"""The set points and measured inputs over the horizon."""

from collections.abc import Sequence
from dataclasses import replace

import casadi

from plantloop.blocks.block import Symbol, Weights
from plantloop.components import TableComponent
from plantloop.control.nmpc.model import picking
from plantloop.control.nmpc.problem import Problem
from plantloop.control.objective import distinct
from plantloop.control.parts import Parts, ports
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.names import Names, split_owner
from plantloop.system.preview import ahead_names


class Forecast:
    """Gives a block the inputs from which it forms set points and settings over its horizon."""

    def __init__(
        self,
        problem: Problem,
        parts: Parts,
        feedforward: Sequence[str] | None,
        preview: bool | Sequence[str],
    ) -> None:
        self._problem, self._parts = problem, parts
        objective, context = problem.model.objective, parts.context
        others = [name for name in problem.model.predictor.inputs if name not in objective.actuated]
        wired = {name: context.source_of(f"{objective.component}.{name}") for name in others}
        with blaming("'feedforward'"):
            names = Names(others, f"an input of {objective.component} that is not actuated")
            usual = [name for name in others if wired[name]]
            self.measured = distinct(usual if feedforward is None else names.expand(feedforward))
        objective.add_set_points(parts)
        objective.read(parts, "feedforward", self.measured)
        sources = {
            key: parts.connected(f"track.{key}") or given for key, given in objective.track.items()
        } | {name: wired[name] for name in self.measured}
        tabled = [name for name, source in sources.items() if self._is_table(source)]
        if isinstance(preview, bool):
            self.previewed = [name for name in tabled if preview and name in objective.track]
        else:
            with blaming("'preview'"):
                names = Names(sources, "in 'track' or 'feedforward'")
                self.previewed = list(distinct(names.expand(preview)))
                if unknown := [name for name in self.previewed if name not in tabled]:
                    raise InputError(
                        f"Only a table can be read ahead, and none gives {unknown[0]}."
                    )
        for name in self.previewed:
            self._add_ahead(name, str(sources[name]))

    def set_points(self, values: Weights) -> Symbol:
        """Return a column for each instant of the horizon."""
        objective = self._problem.model.objective
        ahead = [
            self._ahead(values, key, len(objective.variables.positions(key)))
            for key in objective.track
        ]
        return self._held(objective.set_points(values)) + casadi.vertcat(*ahead)

    def settings(self, t: Symbol, values: Weights) -> Symbol:
        """Likewise for the model's setting."""
        problem, model = self._problem, self._problem.model
        resting = model.resting_setting()
        slots = ["", *model.predictor.inputs, *[""] * (len(resting) - model.setting_ends[2])]
        times = t + problem.period * casadi.DM(range(problem.horizon + 1)).T
        resting[[slots.index(name) for name in self.measured]] = 0
        settings = casadi.vertcat(times, self._held(casadi.DM(resting[1:])))
        if not self.measured:
            return settings
        ahead = casadi.vertcat(*(self._ahead(values, name, 1) for name in self.measured))
        return settings + picking(self.measured, slots).T @ (
            self._held(values["feedforward"]) + ahead
        )

    def _held(self, column: Symbol) -> Symbol:
        return casadi.repmat(column, 1, self._problem.horizon + 1)

    def _ahead(self, values: Weights, name: str, rows: int) -> Symbol:
        N = self._problem.horizon
        if name not in self.previewed:
            return casadi.DM.zeros(rows, N + 1)
        changes = casadi.reshape(values[f"ahead.{name}"], N, -1).T
        return casadi.horzcat(
            casadi.DM.zeros(rows), casadi.repmat(changes, rows // changes.size1())
        )

    def _is_table(self, source: object) -> bool:
        components = self._parts.context.scenario.components
        owner = split_owner(source, components)[0] if isinstance(source, str) else None
        return owner is not None and isinstance(components[owner], TableComponent)

    def _add_ahead(self, name: str, source: str) -> None:
        objective = self._problem.model.objective
        if name in objective.track:
            like = objective.ports(objective.variables.expand([name]))
            present = ports(f"track.{name}", like[: len(self._parts.context.signals(source))])
        else:
            present = objective.ports([name])
        inputs = [
            replace(port, name=later, relative=True, description=f"Change of {port.name} ahead")
            for port in present
            for later in ahead_names(port.name, self._problem.horizon)
        ]
        self._parts.add(f"ahead.{name}", inputs)
