"""Turning what the kernel reports into a message that names the component, time and cause."""

from typing import TYPE_CHECKING

from plantloop.fmu.errors import PlantloopError, SimulationError
from plantloop.fmu.instance import Instance
from plantloop.kernel import layout
from plantloop.plan.memory import Site
from plantloop.system.nodes import ModelNode
from plantloop.system.user_code import user_traceback

if TYPE_CHECKING:
    from plantloop.master.machine import Machine

_SMOOTH = "Smooth the switch, as by tanh(100*v) for sign(v), or give it some hysteresis."
_CAUSES = {
    layout.LOOP_UNSOLVED: "{call} has no solution that Newton's method can find from here. "
    "A loop of gain 1 has none; otherwise give its inputs better start values.",
    layout.CHATTER: f"the model chatters: its events come faster and faster. {_SMOOTH}",
    layout.EVENTS_PILE_UP: "the model chatters: its events pile up, as when a ball bounces ever "
    "lower. Add a state of rest.",
    layout.EVENTS_UNSETTLED: f"the model chatters: an event keeps causing another. {_SMOOTH}",
    layout.TOO_MUCH_WORK: f"the solver's steps have become tiny; the model may chatter. {_SMOOTH}",
    layout.STATES_NOT_FINITE: "the derivatives of its states are NaN or infinite. If the model "
    "is stiff, use the solver cvode or a smaller 'solver_step'.",
    layout.SOLVER_FAILED: "CVODE gave up: {call}",
    layout.STEP_STALLED: "{call} keeps returning without moving on in time.",
    layout.REPEATS_EXCEEDED: "it asked to be repeated more often than its most_repeats allows.",
    layout.BLOCK_FAILED: "{call} reported an error.",
}


def explain(machine: Machine, status: int) -> BaseException:
    """Return the exception for a status of the kernel."""
    memory, frame = machine.memory, machine.frame
    if status == layout.PYTHON_FAILED:
        raised, memory.raised = memory.raised, None
        assert raised is not None
        return explain_exception(machine, raised) if isinstance(raised, Exception) else raised
    site, detail = _site(machine), int(frame["detail"])
    if status == layout.FMI_FAILED:
        return _fmi_failure(machine, site, detail)
    if status == layout.NOT_FINITE:
        value = "NaN" if frame["culprit"] != frame["culprit"] else "infinite"
        hint = " The loop may be unstable." * (value == "infinite")
        return _failure(machine, site, f"{memory.port_at(detail)} is {value}.{hint}")
    if status == layout.NOT_WHOLE:
        port = memory.port_at(detail)
        wanted = "0 or 1" if port.signal.kind == "boolean" else "a whole number in its range"
        return _failure(
            machine, site, f"{port} takes {wanted}, but was given {frame['culprit']:g}."
        )
    group = next((group for group in machine.programs.groups if group.site == frame["site"]), None)
    if group is None:
        return _failure(machine, site, _CAUSES[status].format(call=site.call))
    cause = _CAUSES[status].format(call=group.solver and group.solver.last_error)
    said = [d.instance.messages[-1].text for d in group.drivers if d.instance.messages]
    return _failure(machine, site, cause + f" Its last message: {' '.join(said)}" * bool(said))


def explain_exception(machine: Machine, error: BaseException) -> SimulationError:
    """Return the exception for one that a Python controller or a hook raised."""
    site = _site(machine)
    ours = isinstance(error, PlantloopError)
    failure = _failure(
        machine, site, str(error) if ours else f"{site.call} raised {user_traceback(error)}"
    )
    failure.__cause__ = error
    return failure


def _site(machine: Machine) -> Site:
    number = int(machine.frame["site"])
    return Site("The run", "Python") if number == layout.NOWHERE else machine.memory.sites[number]


def _failure(machine: Machine, site: Site, cause: str) -> SimulationError:
    return SimulationError(f"{site.component} failed at t = {machine.frame['time']:.12g}: {cause}")


def _fmi_failure(machine: Machine, site: Site, status: int) -> SimulationError:
    node = machine.system.nodes[site.component]
    assert isinstance(node, ModelNode)
    driver = machine.parts.drivers[node]
    instance: Instance = driver.instance
    cause = instance.failure(site.call[len("fmi2") :], status).rstrip(".") + "."
    explained = ": " in cause
    if not site.call.endswith("DoStep"):
        return _failure(machine, site, cause)
    if status == layout.FMI_DISCARD and not explained:
        cause += (
            f" It could not finish the step. Try a smaller one; if the model chatters: {_SMOOTH}"
        )
    begin, end = machine.memory.values[driver.clock], machine.frame["time"]
    return SimulationError(f"{node.name} failed between t = {begin:.12g} and {end:.12g}: {cause}")
