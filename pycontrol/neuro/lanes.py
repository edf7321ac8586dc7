"""A CasADi step as machine code that takes one start in each lane of the vector registers.

CasADi's own C works on one number at a time, so this writes its operations for LLVM instead. None
is reordered or fused, and the results do not depend on the width of the processor's registers.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import casadi
import llvmlite.binding as llvm

from plantloop.fmu.errors import InputError

LANES = 8

_V, _MASK = f"<{LANES} x double>", f"<{LANES} x i1>"
_LARGEST_OPTIMISED = 12_000  # operations; the optimiser's time grows faster than their number
_FLAT = 20  # from here on, tanh is 1 to the last bit

_NAMES = {getattr(casadi, name): name[3:] for name in dir(casadi) if name.startswith("OP_")}
_ARITHMETIC = {"ADD": "fadd", "SUB": "fsub", "MUL": "fmul", "DIV": "fdiv", "NEG": "fneg"}
_COMPARISONS = {"LT": "olt", "LE": "ole", "EQ": "oeq", "NE": "une"}
_INTRINSICS = {"FMIN": "minnum", "FMAX": "maxnum"} | {
    name: name.lower() for name in ("FABS", "SQRT", "FLOOR", "CEIL", "COPYSIGN")
}
_FROM_C = {  # called for each lane
    *("exp", "expm1", "log", "log1p", "pow", "hypot", "erf", "fmod", "remainder", "atan2"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
}

_LOOP = """
define void @loop(ptr %in0, ptr %trail, ptr %samples, ptr %in3, i64 %count, i64 %by1, i64 %by2) {{
entry:
  br label %step
step:
  %at = phi i64 [0, %entry], [%next, %step]
  %past1 = mul i64 %at, %by1
  %past2 = mul i64 %at, %by2
  %in1 = getelementptr i8, ptr %trail, i64 %past1
  %in2 = getelementptr i8, ptr %samples, i64 %past2
  {body}
  %next = add i64 %at, 1
  %more = icmp slt i64 %next, %count
  br i1 %more, label %step, label %end
end:
  ret void
}}
{declarations}
"""


def compile_loop(step: casadi.Function) -> Any:
    """Compile the repetition of (carry, trail, sample, constants) → (carry, trail), in place.

    The result takes the addresses of these four, the number of steps, and the bytes by which the
    trail and the sample move on at each. `carry` and `trail` have `LANES` numbers for each element.
    """
    code = _Code()
    # Written last, since the step reads the old values from the same places.
    for (result, element), value in code.evaluate(step, code.read).items():
        place = code.place(result, element, _V)
        code.lines.append(f"store {_V} {value}, ptr {place}, align 8")
    text = _LOOP.format(body="\n".join(code.lines), declarations="\n".join(code.declarations))
    return _compiled(text, optimise=step.n_instructions() <= _LARGEST_OPTIMISED)


@lru_cache(maxsize=16)
def _compiled(text: str, optimise: bool) -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), int(optimise), jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 3)
    loop: Any = kind(engine.get_function_address("loop"))
    loop.engine = engine  # it owns the code
    return loop


class _Code:
    """Lines of LLVM's language. The methods add some, and return the name of the value."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}

    def evaluate(
        self, function: casadi.Function, read: Callable[[int, int], str]
    ) -> dict[tuple[int, int], str]:
        """Return the value of each element of each result."""
        work: dict[int, str] = {}
        results = {}
        for at in range(function.n_instructions()):
            name = _NAMES[function.instruction_id(at)]
            sources, target = function.instruction_input(at), function.instruction_output(at)
            if name == "OUTPUT":
                results[target[0], target[1]] = work[sources[0]]
            elif name == "INPUT":
                work[target[0]] = read(*sources)
            elif name == "CONST":
                work[target[0]] = _filled(function.instruction_constant(at))
            else:
                work[target[0]] = self._apply(name, *(work[source] for source in sources))
        return results

    def place(self, argument: int, element: int, kind: str) -> str:
        return self._add(f"getelementptr {kind}, ptr %in{argument}, i64 {element}")

    def read(self, argument: int, element: int) -> str:
        if argument < 2:
            return self._add(f"load {_V}, ptr {self.place(argument, element, _V)}, align 8")
        number = self._add(f"load double, ptr {self.place(argument, element, 'double')}")
        first = self._add(f"insertelement {_V} poison, double {number}, i64 0")
        return self._add(
            f"shufflevector {_V} {first}, {_V} poison, <{LANES} x i32> zeroinitializer"
        )

    def _apply(self, name: str, *operands: str) -> str:
        x, y = operands[0], operands[-1]
        if name in _ARITHMETIC:
            return self._add(f"{_ARITHMETIC[name]} {_V} {', '.join(operands)}")
        if name in _COMPARISONS:
            return self._choose(x, _COMPARISONS[name], y, _ONE, _ZERO)
        if name in _INTRINSICS:
            return self._call(f"llvm.{_INTRINSICS[name]}.v{LANES}f64", _V, operands)
        match name:
            case "SQ":
                return self._apply("MUL", x, x)
            case "TWICE":
                return self._apply("ADD", x, x)
            case "INV":
                return self._apply("DIV", _ONE, x)
            case "NOT":
                return self._apply("EQ", x, _ZERO)
            case "IF_ELSE_ZERO":
                return self._choose(x, "une", _ZERO, y, _ZERO)
            case "AND":
                return self._choose(x, "une", _ZERO, self._apply("NE", y, _ZERO), _ZERO)
            case "OR":
                return self._choose(x, "une", _ZERO, _ONE, self._apply("NE", y, _ZERO))
            case "SIGN":
                return self._choose(x, "one", _ZERO, self._apply("COPYSIGN", _ONE, x), x)
            case "TANH":
                x = self._choose(x, "ogt", _filled(_FLAT), _filled(_FLAT), x)
                x = self._choose(x, "olt", _filled(-_FLAT), _filled(-_FLAT), x)
                return self.evaluate(_tanh(), lambda *_: x)[0, 0]
        function = name.lower().removeprefix("const")
        if function not in _FROM_C:
            raise InputError(f"Training cannot compute {function!r} in the plant's equations.")
        result = "poison"
        for lane in range(LANES):
            numbers = [self._add(f"extractelement {_V} {each}, i64 {lane}") for each in operands]
            value = self._call(function, "double", numbers)
            result = self._add(f"insertelement {_V} {result}, double {value}, i64 {lane}")
        return result

    def _choose(self, x: str, comparison: str, y: str, then: str, otherwise: str) -> str:
        holds = self._add(f"fcmp {comparison} {_V} {x}, {y}")
        return self._add(f"select {_MASK} {holds}, {_V} {then}, {_V} {otherwise}")

    def _call(self, name: str, kind: str, operands: Sequence[str]) -> str:
        self.declarations[f"declare {kind} @{name}({', '.join([kind] * len(operands))})"] = None
        return self._add(f"call {kind} @{name}({', '.join(f'{kind} {o}' for o in operands)})")

    def _add(self, expression: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name


def _filled(number: float) -> str:
    return f"splat (double 0x{struct.pack('>d', number).hex()})"


_ZERO, _ONE = _filled(0), _filled(1)


@cache
def _tanh() -> casadi.Function:
    """Lambert's continued fraction for tanh(x/16), doubled four times. It is good to 1e-15."""
    x = casadi.SX.sym("x")
    y = x * (1 / 16)
    square = y * y
    p = y * (135135 + square * (17325 + square * (378 + square)))
    q = 135135 + square * (62370 + square * (3150 + square * 28))
    for _ in range(4):
        p, q = 2 * p * q, p * p + q * q
    return casadi.Function("tanh", [x], [p / q])
