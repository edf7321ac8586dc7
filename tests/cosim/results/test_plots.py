import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.results.info import LinearLoop, LoopCut, RunInfo
from plantloop.results.plots import loop
from plantloop.results.plots.thinning import thinned
from plantloop.signals import Signal
from support.recordings import recorded

METRE = Unit("m")


def lines(figure):
    return [(trace.name, trace.yaxis, trace.line.shape) for trace in figure.data]


@given(st.integers(1, 900), st.integers(1, 400))
def test_thinning_keeps_real_points_in_order_with_the_ends_and_all_peaks(count, block):
    rows = np.column_stack([np.arange(count), np.random.default_rng(4).normal(size=(count, 3))])
    blocks = (rows[first : first + block] for first in range(0, count, block))
    times, values = thinned(blocks, count, [3, 1], 40)
    for column, time, value in zip([3, 1], times, values, strict=True):
        assert len(time) <= 40
        assert (time[0], time[-1]) == (0, count - 1)
        assert (np.diff(time) >= 0).all()
        np.testing.assert_array_equal(value, rows[time.astype(int), column])
        for row, height in enumerate(rows[:, column]):
            near = value[abs(time - row) <= count / 19]
            assert near.min() <= height <= near.max()


def test_a_nan_does_not_hide_the_peak_beside_it():
    y = np.zeros(100_000)
    y[[500, 501, 502]] = np.nan, 9, np.inf
    y[-5000:] = np.nan
    (trace,) = recorded(np.arange(len(y)), {"y": y}).plot().data
    assert len(trace.x) < 20_000
    assert trace.y[trace.x == 501] == 9
    assert (np.diff(trace.x) >= 0).all()


def test_panels_go_by_unit_and_held_signals_are_steps():
    columns = {
        Signal("p.h", unit=METRE): [0, 1],
        Signal("p.f", unit=Unit("N"), held=True): [0, 1],
        Signal("c.goal", unit=METRE, held=True): [1, 1],
    }
    result = recorded([0, 1], columns)
    figure = result.plot()
    assert lines(figure) == [("p.h", "y", "linear"), ("c.goal", "y", "hv"), ("p.f", "y2", "hv")]
    assert figure.layout.yaxis2.title.text == "f [N]"
    assert [trace.name for trace in result.plot("p").data] == ["p.h", "p.f"]
    with pytest.raises(InputError, match=r"Did you mean 'c\.goal'"):
        result.plot("c.gaol")


def test_signals_without_units_share_a_panel_only_on_request():
    result = recorded([0], {"p.a": [1], "p.x[1]": [1], "p.x[2]": [1]})
    assert [trace.yaxis for trace in result.plot().data] == ["y", "y2", "y2"]
    assert [trace.yaxis for trace in result.plot("p.a", "p.x").data] == ["y", "y", "y"]


def test_connected_signals_are_drawn_once_with_their_unit():
    info = RunInfo("loop", connections=[("p.h", "c.y"), ("c.u", "p.f")])
    signals = [Signal("p.h", unit=METRE), "c.y", "c.u", Signal("p.f", unit=Unit("N"))]
    result = recorded([0], {signal: [1] for signal in signals}, info=info)
    assert [trace.name for trace in result.plot().data] == ["p.h", "p.f"]


def test_bode_and_poles_of_known_systems():
    frequency = np.logspace(-1, 1, 21)
    cut = LoopCut("u", frequency, (1j * frequency) ** -3.0, np.inf, 0, -90, 1)
    gain, _, phase, _ = loop.bode([cut])["data"]
    np.testing.assert_allclose(gain["y"], -60 * np.log10(frequency), atol=1e-9)
    np.testing.assert_allclose(phase["y"], -270)
    poles = np.array([np.exp(0.1 * (-2 + 3j)), 0])
    closed = loop.s_plane(LinearLoop(0.1, poles, poles, []))["data"][1]
    np.testing.assert_allclose([closed["x"], closed["y"]], [[-2], [3]])
