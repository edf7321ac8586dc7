"""Learning a plant's motion over one period from its equations."""

from collections.abc import Callable

import numpy as np
import torch

from plantloop.control.objective import by_name
from plantloop.control.pinn import flow
from plantloop.control.pinn.box import Box
from plantloop.control.pinn.descent import Tensors, descend, size_of, tensor
from plantloop.control.pinn.equations import Equations
from plantloop.control.pinn.maps import Map
from plantloop.control.pinn.records import Record, measured, simulated
from plantloop.control.pinn.residual import Motion, Residual
from plantloop.control.pinn.scoring import LOOP_PERIODS, Trial, finished
from plantloop.control.pinn.structure import find_form
from plantloop.control.pinn.task import Task
from plantloop.control.training import Learned, Session
from plantloop.control.training.files import Arrays
from plantloop.dynamics.point import Array
from plantloop.faults import blaming
from plantloop.fmu.errors import InputError

_RUNS = 24  # to find the box
_PILOT_POINTS = 96  # to find the structure and the scales
_TEST_POINTS = {"symbolic": 2000, "derivatives": 200}
_OUTPUT_POINTS = 8000
_FINEST = 1e-3  # of the box: the least error that counts as 1 in the loss

Integrator = Callable[[Array, Array], Array]


def learn(task: Task, session: Session) -> Learned:
    settings, log, equations = task.settings, measured(task), Equations(task.plant)
    exciting, piloting, rng, testing = task.context.rng().spawn(4)
    session.show("Studying the plant", 0.0)
    box = _state_box(task, exciting)
    residual, integrate = _pilot(task, equations, box, piloting, rng)
    motion, step = residual.motion, Map("step", len(settings.layers))
    miss = _data_loss(task, residual, log) if log else None

    def loss(weights: Tensors, number: int) -> torch.Tensor:
        physics = residual(weights, number)
        return physics + settings.data_weight * miss(weights) if miss else physics

    whole = Box.joined(box, task.inputs)
    sizes = [flow.CLOCKS + len(whole.low), *settings.layers, len(box.low)]
    first, keep = motion.network.initial(sizes, rng), {"rng": rng, "points": residual.kept}
    weights, curve = descend(session, "Learning the equations", settings, first, loss, keep)
    arrays = {**weights, **motion.form.arrays(), **motion.network.scaling("out", *motion.out)}
    arrays.update(step.scaled(flow.at_time(arrays, step, 1.0), whole, box))
    if not equations.symbolic:
        arrays.update(_output_map(task, equations, whole, session, rng))
    session.show("Testing", 1.0)
    count = _TEST_POINTS[task.plant.level]
    one = _trial(task, integrate, box, count, 1, testing)
    loop = _trial(task, integrate, box, count // LOOP_PERIODS, LOOP_PERIODS, testing)
    return finished(task, arrays, box, curve, one, loop)


def _state_box(task: Task, rng: np.random.Generator) -> Box:
    plant, names = task.plant, task.predicted.elements
    given = Box.of({**{name: plant.bounds(name) for name in names}, **task.ranges}, names)
    known = np.isfinite(given.high - given.low)
    if known.all():
        return given
    targets = task.objective.constant_targets
    aim = np.array([targets.get(name, x) for name, x in zip(names, plant.x0, strict=True)])
    found = Box.around(np.vstack([plant.x0, aim, *(simulated(task, rng).y for _ in range(_RUNS))]))
    box = Box(
        np.where(known, given.low, np.maximum(given.low, found.low)),
        np.where(known, given.high, np.minimum(given.high, found.high)),
    )
    task.refuse_runaway(box)
    return box


def _pilot(
    task: Task,
    equations: Equations,
    box: Box,
    piloting: np.random.Generator,
    rng: np.random.Generator,
) -> tuple[Residual, Integrator]:
    """Find the form and the scales from a few points, and their simulations over one period."""
    settings, period, name = task.settings, task.context.period, task.plant.name
    x, u = (each.draw(_PILOT_POINTS, piloting) for each in (box, task.inputs))
    if equations.varies_in_time(x, u):
        raise InputError(
            f"The equations of {name} depend on time, which the network does not see. "
            "Make what varies an input."
        )
    f, slopes = equations.linearised(x, u)
    good = np.isfinite(f.sum(axis=1) + slopes.sum(axis=(1, 2)))
    if good.any():
        x, u, f, slopes = x[good], u[good], f[good], slopes[good]
        integrate = equations.integrator(period, x, u, box.half)
        end = integrate(x, u)
        good = np.isfinite(end).all(axis=1)
    if good.sum() < _PILOT_POINTS / 2:
        raise InputError(f"{name} is not defined, or fails, in most of the 'box'. Narrow that.")
    form = find_form(settings, task.predicted, box, period, x, f, slopes)
    start, end = box.inward(x[good]), box.inward(end[good])
    base, gain, _, _ = form.terms(np.ones((len(start), 1)), start)
    needed = (end - base) / gain
    spread = np.maximum(needed.std(axis=0), _FINEST / abs(gain[0]))
    scales = np.maximum(np.sqrt(np.mean((end - start) ** 2, axis=0)), _FINEST)
    with blaming("'scales'"):
        for state, scale in by_name(settings.scales, task.predicted).items():
            (at,) = task.predicted.positions(state)
            scales[at] = scale / box.half[at]
    motion = Motion(form, flow.network(len(settings.layers)), (needed.mean(axis=0), spread))
    growth = period * np.linalg.eigvals(slopes).real.max()
    return Residual(task, equations, box, motion, scales, growth, rng), integrate


def _data_loss(task: Task, residual: Residual, log: Record) -> Callable[[Tensors], torch.Tensor]:
    x, u = residual.states.inward(log.y), task.inputs.inward(log.u)
    points = residual.motion.points(np.ones((len(u), 1)), x[:-1], u)
    ends, scales = tensor(x[1:]), tensor(residual.scales)

    def miss(weights: Tensors) -> torch.Tensor:
        rows = torch.from_numpy(residual.rng.integers(len(u), size=task.settings.batch // 2))
        end, _ = residual.motion(weights, {name: values[rows] for name, values in points.items()})
        return size_of((end - ends[rows]) / scales)

    return miss


def _output_map(
    task: Task, equations: Equations, whole: Box, session: Session, rng: np.random.Generator
) -> Arrays:
    """Learn the outputs that are no states, so that the controller needs no FMU."""
    plant, settings, n = task.plant, task.settings, len(task.predicted.elements)
    others = [at for at, name in enumerate(plant.outputs.elements) if name not in plant.states]
    if not others:
        return {}
    v = whole.draw(_OUTPUT_POINTS, rng)
    y = equations.outputs(v[:, :n], v[:, n:])[:, others]
    defined = np.isfinite(y).all(axis=1)
    target, output = Box.around(y[defined]), Map("output", len(settings.layers))
    v, y = whole.inward(v[defined]), target.inward(y[defined])
    linear = output.linear_part(v, y)
    fixed = {name: tensor(values) for name, values in linear.items()}
    scales = fixed["output_out_scale"].clamp(min=_FINEST)

    def loss(weights: Tensors, _: int) -> torch.Tensor:
        rows = rng.integers(len(v), size=settings.batch)
        return size_of((output({**weights, **fixed}, tensor(v[rows])) - tensor(y[rows])) / scales)

    first = output.network.initial([v.shape[1], *settings.layers, len(others)], rng)
    shorter = settings.replace(steps=max(settings.steps // 4, 10))
    weights, _ = descend(session, "Learning the outputs", shorter, first, loss, {"rng": rng})
    return output.scaled({**weights, **linear}, whole, target)


def _trial(
    task: Task,
    integrate: Integrator,
    box: Box,
    cases: int,
    periods: int,
    rng: np.random.Generator,
) -> Trial:
    u = task.inputs.draw(periods * cases, rng).reshape(periods, cases, -1)
    states = [box.draw(cases, rng)]
    for held in u:
        inside = box.holds(states[-1])[:, None]
        states.append(integrate(np.where(inside, states[-1], np.nan), held))
    return Trial(states[0], u, np.where(np.isfinite(states), states, np.nan))
