"""The cost of a period and the ends of an episode: compiled formulas, or the user's function."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plantloop.control.elements import Expression
from plantloop.control.rl.task import Task
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError, listing
from plantloop.master.machine import Machine
from plantloop.system.nodes import Node
from plantloop.system.user_code import imported, running_user_code


def cost_function(task: Task, folder: Path) -> Callable[[Any], float] | None:
    """Return the cost as a Python function, unless it is a formula."""
    if not isinstance(task.cost, str):
        return task.cost
    with blaming("'cost'"):
        return imported(task.cost, folder) if _names_function(task.cost) else None


def formulas(task: Task) -> dict[str, Expression]:
    """Return the blocks that judge a period, by their keys."""
    texts = {key: getattr(task, key) for key in ("cost", "terminate", "fail")}
    return {
        key: Expression(expression=(text,), period=task.period)
        for key, text in texts.items()
        if isinstance(text, str) and not _names_function(text)
    }


def check_scalar(key: str, judge: Node) -> None:
    if len(judge.outputs) != 1:
        raise InputError(
            f"{key!r} gives {len(judge.outputs)} numbers, and must give one. "
            "Wrap it in sum(), mean() or max()."
        )


def not_finite(key: str, value: float, time: float, read: dict[str, Any]) -> InputError:
    shown = [f"{name} = {np.array2string(np.array(v), threshold=6)}" for name, v in read.items()]
    return InputError(
        f"{key!r} is {'NaN' if math.isnan(value) else 'infinite'} at t = {time:.12g}"
        f"{', where ' * bool(shown)}{listing(shown)}. It must be finite wherever the agent can go."
    )


class Signals:
    """What a cost function gets: `signals["plant.level"]` is a number, or an array by its name.

    `signals["time"]` is the end of the period.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._readers: dict[str, Callable[[], Any]] = {"time": lambda: machine.time}

    def __getitem__(self, name: str) -> Any:
        if name not in self._readers:
            self._readers[name] = self._reader(name)
        return self._readers[name]()

    def cost(self, function: Callable[[Any], float]) -> float:
        try:
            answer = function(self)
        except Exception:
            with blaming("'cost'"), running_user_code(f"At t = {self['time']:.12g} it"):
                raise
        try:
            cost = float(answer)
        except TypeError, ValueError:
            raise InputError(f"'cost' must return one number, not {answer!r:.60}.") from None
        if not math.isfinite(cost):
            read = {name: self[name] for name in self._readers if name != "time"}
            raise not_finite("cost", cost, self["time"], read)
        return cost

    def _reader(self, name: str) -> Callable[[], Any]:
        machine = self._machine
        node, rest = machine.system.owner(name)
        elements: Sequence[str] = node.names.expand([rest]) if rest in node.names else ()
        slots: Any = [machine.changes.real_slot(f"{node.name}.{e}", to_set=False) for e in elements]
        if not slots or None in slots:
            return partial(machine.changes.read, name)
        shape, values = node.names.shape(rest), machine.memory.values
        return (
            partial(values.take, np.reshape(slots, shape))
            if shape
            else partial(values.item, *slots)
        )


def _names_function(text: str) -> bool:
    return bool(re.fullmatch(r"[^\[\]]+:[^\W\d]\w*", text))
