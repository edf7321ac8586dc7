"""Exporting a block as an FMU."""

from collections.abc import Callable, Sequence
from pathlib import Path

from plantloop.blocks.compile import Traced, c_source
from plantloop.fmu.export import Port, SampledLaw
from plantloop.fmu.export.writer import write_fmu
from plantloop.signals import Signal

_TYPES = {"integer": "Int32", "boolean": "Boolean"}


def export_block(
    traced: Traced,
    path: str | Path,
    *,
    name: str,
    period: float,
    fmi: int = 3,
    platforms: Sequence[str] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> None:
    """Write a block as a Co-Simulation FMU that needs no Python, with its C sources.

    Its weights become tunable parameters.

    Parameters
    ----------
    period
        The one that the block was traced with.
    platforms
        FMI 3 platform tuples to compile for, beside this machine; by default, the usual four.
    """
    law = SampledLaw(
        name=name,
        period=float(period),
        source=c_source(traced.function),
        inputs=[_port(signal) for signal in traced.inputs],
        outputs=[_port(signal) for signal in traced.outputs],
        state=traced.state,
        weights=traced.weights,
        feedthrough=traced.feedthrough,
        most_repeats=traced.most_repeats,
    )
    write_fmu(law, Path(path), fmi, platforms, progress)


def _port(signal: Signal) -> Port:
    return Port(
        signal.name,
        _TYPES.get(signal.kind, "Float64"),
        signal.unit,
        signal.relative,
        signal.description,
        signal.start or 0.0,
    )
