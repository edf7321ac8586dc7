"""The variables of each test model. The equations are in c/<model>.c."""

from dataclasses import dataclass

MOST_COLUMNS = 32


@dataclass(frozen=True)
class Var:
    name: str
    causality: str
    variability: str
    start: object = None
    type: str = "Float64"
    needs: tuple = ()  # the inputs that it depends on directly
    shape: tuple = ()  # sizes, and at most one structural parameter's name
    state: bool = False  # its derivative comes next
    items: tuple = ()
    clock: str = ""
    alias: str = ""
    attributes: tuple = ()

    @property
    def symbol(self):
        return self.name.replace("(", "_").removesuffix(")")


def _flow(name, causality, start=None, type="Float64", **more):
    smooth = type.startswith("Float") and not more.get("clock") and not more.pop("discrete", False)
    return Var(name, causality, "continuous" if smooth else "discrete", start, type, **more)


def _input(name, start=0, **more):
    return _flow(name, "input", start, **more)


def _output(name, *needs, **more):
    return _flow(name, "output", needs=needs, **more)


def _counter(name):
    return _output(name, type="Int32", start=0)


def _parameter(name, start, variability="fixed", **more):
    return Var(name, "parameter", variability, start, **more)


def _state(name, start, *needs, causality="local", **more):
    derivative = _flow(f"der({name})", "local", needs=needs, **more)
    return _flow(name, causality, start, state=True, **more), derivative


def _clock(name, causality, variability, *attributes):
    attributes = (("intervalVariability", variability), *attributes)
    return Var(name, causality, "discrete", type="Clock", attributes=attributes)


def _types(fmi):
    sized = [f"{sign}Int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "U")]
    numbers = ["Float64", "Int32"] if fmi == 2 else ["Float32", "Float64", *sized]
    starts = dict.fromkeys(numbers, 0) | {"Boolean": False, "Enumeration": 1, "String": ""}
    for kind, start in (starts | ({"Binary": ""} if fmi == 3 else {})).items():
        items = ("low", "medium", "high") if kind == "Enumeration" else ()
        yield _input(f"{kind}_input", start, type=kind, items=items)
        yield _output(f"{kind}_output", f"{kind}_input", type=kind, items=items)
    yield _parameter("label", "", type="String")
    yield _output("label_length", type="Int32")


_LAG = (
    _input("u"),
    _output("y"),
    *_state("x", 0, "u"),
    _parameter("a", 1, "tunable"),
    _parameter("b", 1),
    _parameter("work", 0, type="Int32", attributes=(("min", 0),)),
)
_FAULTS = ("none", "crash", "exit", "hang", "nan", "error", "fatal", "discard", "warning")
_PHASES = ("step", "initialisation", "instantiation", "terminate")
_LIMITS = (("min", 1), ("max", MOST_COLUMNS))

_TABLES = {
    "Gain": (_input("u"), _output("y", "u"), _parameter("k", 1, "tunable"), _parameter("b", 0)),
    "Lag": _LAG,
    "Faulty": (
        *_LAG,
        _parameter("fault", 1, type="Enumeration", items=_FAULTS),
        _parameter("at", 0.5),
        _parameter("during", 1, type="Enumeration", items=_PHASES),
    ),
    "Picky": (*_LAG, _parameter("max_step", 0.05)),
    "Files": (_input("u", 1), _output("y", "u")),
    "Arrays": (
        Var("n", "structuralParameter", "fixed", 3, "UInt64", attributes=_LIMITS),
        _input("u", shape=("n",), alias="u_alias"),
        _output("y", "u", shape=("n",), alias="y_alias"),
        _output("z", shape=(2,)),
        *_state("x", 0, "u", shape=("n",)),
        _parameter("k", 2, "tunable", shape=("n",)),
        _parameter("C", 1, shape=(2, "n")),
    ),
    "Ball": (
        *_state("h", 1, causality="output"),
        *_state("v", 0, causality="output"),
        _counter("bounces"),
        _flow("resting", "local", False, "Boolean"),
        _flow("indicator", "local"),
        _parameter("g", 9.81),
        _parameter("e", 0.7, "tunable"),
        _parameter("v_min", 0.1),
    ),
    "Stair": (
        _output("count", type="Int32"),
        *_state("area", 0, causality="output"),
        _parameter("period", 0.25),
        _parameter("last", 0, type="Int32"),
        _parameter("chatter", False, type="Boolean"),
    ),
    "Sawtooth": (*_state("x", 0, causality="output"), _counter("wraps"), _output("y")),
    "Clocked": (
        _clock("periodic", "input", "constant", ("intervalDecimal", 0.1)),
        _clock("triggered", "input", "triggered"),
        _clock("countdown", "input", "countdown"),
        _clock("alarm", "output", "triggered"),
        _input("u", clock="periodic"),
        _output("sample", "u", clock="periodic"),
        _output("alarm_time", clock="alarm"),
        _output("held", start=0, discrete=True),
        *(_counter(f"{name}_count") for name in ("periodic", "triggered", "countdown", "alarm")),
        _parameter("delay", 0.025),
    ),
}


def table(model, fmi):
    """Return a model's variables; each one's place is its value reference."""
    own = _types(fmi) if model == "Types" else _TABLES[model]
    return (Var("time", "independent", "continuous"), *own)


def slots(variables):
    """Return where the C code keeps each variable, and how many numbers and texts there are."""
    places, used = {}, [0, 0]
    for variable in variables:
        is_text = variable.type in ("String", "Binary")
        places[variable.name] = used[is_text]
        used[is_text] += rows(variable) * (MOST_COLUMNS if sized_by(variable) else 1)
    return places, *used


def rows(variable):
    return next((size for size in variable.shape if isinstance(size, int)), 1)


def sized_by(variable):
    return next((size for size in variable.shape if isinstance(size, str)), None)
