"""Bad input gets one message with the cause, and large problems stay small in code."""

import pytest

import plantloop
from plantloop import InputError
from plantloop.blocks.compile import c_source, trace
from plantloop.control import NMPC
from plantloop.control.nmpc.limits import refuse_large
from plantloop.fmu.modelica import ModelicaSource, build
from support.plants import load
from support.predictive import loop
from support.regulators import LINEAR


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"track": {"positon": 1}}, "'track'.*position"),
        ({"track": {"position": "table.goal"}}, "table"),
        ({"bounds": {"force": [1, -1]}}, "bounds"),
        ({"bounds": {"speed": [0, 1]}}, "'bounds'.*speed"),
        ({"Q": [1, 2, 3]}, "'Q'.*2 numbers"),
        ({"Q": {"position": -1}}, "'Q'.*negative"),
        ({"Q": 0}, "nothing to control"),
        ({"R": 0}, "'R'.*positive"),
        ({"terminal": [[1, 2], [2, 1]]}, "'terminal'.*eigenvalue"),
        ({"rate": {"position": 1}}, "'rate'.*actuated input"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**9}, "horizon.*1000"),
        ({"substeps": 10**6}, "substeps.*256"),
        ({"solver": "ipopt", "budget": 1}, "'budget' is for Gauss-Newton"),
        ({"solver": "sqp"}, "gauss-newton"),
        ({"feedforward": ["force"]}, "'feedforward'.*not actuated"),
        ({"track": {"position": 1}, "preview": ["position"]}, "Only a table"),
        ({"measure": ["angle"]}, "'measure'.*angle"),
        ({"noise": 0.1}, "'noise' is for the filter"),
        ({"measure": "position", "noise": 0}, "positive"),
        ({"horizon": 1000, "substeps": 256, "solver": "ipopt"}, "Shorten 'horizon'"),
    ],
)
def test_bad_keys(linear, keys, message):
    with pytest.raises(InputError, match=message):
        plantloop.run(loop(linear, 0.1, 1, actuate="force", **keys))


def test_an_unstable_motion_that_is_not_measured(linear):
    plant = {"model": linear, "parameters": {"A": [[-1, 0], [0, 1]]}}
    with pytest.raises(InputError, match=r"cannot see an unstable motion of x\[2\]"):
        plantloop.run(loop(plant, 0.1, 1, actuate="force", measure="position"))


def test_a_black_box_is_sent_to_the_network(tmp_path):
    load(tmp_path, LINEAR, "black box").close()
    with pytest.raises(InputError, match=r'cannot be reached.*predict = "pinn"'):
        plantloop.run(loop(tmp_path / "Plant.fmu", 0.1, 1, actuate="force"))


def test_what_is_not_compiled_says_why_at_export(linear, tmp_path):
    fmu = build(ModelicaSource(linear)).fmu
    for plant, keys, why in (linear, {"solver": "ipopt"}, "IPOPT"), (fmu, {}, "plant's FMU"):
        scenario = loop(plant, 0.1, 1, kind=NMPC, actuate="force", horizon=2, **keys)
        with pytest.raises(InputError, match=why):
            plantloop.export(scenario, tmp_path / "control.fmu", "control")


def test_the_limits_of_size():
    refuse_large(100, 50, "")
    for variables, intervals, message in (100, 51, "limit is 50"), (101, 1, "smaller model"):
        with pytest.raises(InputError, match=message):
            refuse_large(variables, intervals, "")


def test_the_code_hardly_grows_with_the_horizon(linear):
    sizes = []

    class Measured(NMPC):
        def design(self, context):
            sizes.append(len(c_source(trace(super().design(context).component, 0.1).function)))
            raise InputError("Enough.")

    for horizon in (10, 300):
        with pytest.raises(InputError, match="Enough"):
            plantloop.run(
                loop(linear, 0.1, 1, kind=Measured, track={"position": 1}, horizon=horizon)
            )
    assert sizes[1] < 2 * sizes[0]
