"""Running a system in OMSimulator, with no result file and only the simulation timed."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path


def call(function: str, *arguments: object) -> str:
    """Write one line of Lua."""
    texts = (json.dumps(a, default=str, ensure_ascii=False) for a in arguments)
    return f"oms_{function}({', '.join(texts)})"


def simulate(
    program: str, kind: str, system: Sequence[str], stop: float, outputs: Sequence[str]
) -> tuple[float, list[float]]:
    """Return the CPU seconds and the last outputs.

    `kind` is "wc" for Co-Simulation or "sc" for Model Exchange; `system` fills `m.root`.
    """
    lines = [
        call("newModel", "m"),
        f'oms_addSystem("m.root", oms_system_{kind})',
        *system,
        call("setResultFile", "m", ""),
        call("setStopTime", "m", stop),
        call("instantiate", "m"),
        call("initialize", "m"),
        "local began = os.clock()",
        f"assert({call('simulate', 'm')} == oms_status_ok)",
        'print("found", os.clock() - began)',
        *(f'print("found", (oms_getReal("m.root.{name}")))' for name in outputs),
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.lua").write_text("\n".join(lines))
        done = subprocess.run([program, "run.lua"], cwd=folder, capture_output=True, text=True)
    found = [float(line.split()[1]) for line in done.stdout.splitlines() if line[:5] == "found"]
    if len(found) != 1 + len(outputs):
        raise RuntimeError(f"OMSimulator failed:\n{done.stdout}{done.stderr}")
    return found[0], found[1:]
