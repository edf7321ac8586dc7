"""FMUs that feed each other."""

import numpy as np
import pytest

import plantloop
from support.loops import Law, model, scenario, table

CYCLE = {"a.u": "b.y", "b.u": "a.y"}


def oscillator(step, fmi=2, options=None, **coupling):
    """x' = v and v' = -x in two FMUs, so that x = cos t."""
    components = {
        "a": model("Lag", fmi, {"a": 0, "x": 1}, **(options or {})),
        "b": model("Lag", fmi, {"a": 0, "b": -1}, **(options or {})),
    }
    return scenario(components, CYCLE, step=step, stop=4, coupling=coupling)


def error(system):
    result = plantloop.run(system)
    return np.abs(result["a.y"] - np.cos(result["time"])).max()


@pytest.mark.parametrize("method", ["gauss-seidel", "jacobi"])
@pytest.mark.parametrize(
    ("extrapolation", "slopes", "order"),
    [("hold", False, 1), ("linear", False, 2), ("linear", True, 2)],
)
def test_the_split_system_converges_at_the_order_of_its_inputs(
    method, extrapolation, slopes, order
):
    coupling = {"method": method, "extrapolation": extrapolation}
    coarse, fine = (
        error(oscillator(step, options={"interpolates_inputs": slopes}, **coupling))
        for step in (0.01, 0.005)
    )
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(("method", "lag"), [("gauss-seidel", 0), ("jacobi", 2)])
def test_gauss_seidel_follows_the_dependencies_and_jacobi_lags(method, lag):
    components = {name: model("Gain") for name in "cba"} | {"ramp": table([0, 1], x=[0, 1])}
    connect = {"a.u": "ramp.x", "b.u": "a.y", "c.u": "b.y"}
    result = plantloop.run(scenario(components, connect, coupling={"method": method}))
    np.testing.assert_allclose(result["c.y"], result["a.y"].shift(lag, fill_value=0))


def test_initial_values_are_consistent_along_a_chain_through_blocks():
    components = {
        "c": model("Gain", 2, {"k": 5}),
        "scale": {"use": "expression", "expression": "b.y + 1"},
        "b": model("Gain", 3, {"k": 3}),
        "source": table([0, 1], x=[2, 2]),
    }
    result = plantloop.run(scenario(components, {"b.u": "source.x", "c.u": "scale.output"}))
    assert result["c.y"].tolist() == [35] * 11


def loop_of_gain_two(keys=None, coupling=None, **options):
    """a = 2 b + 1 and b = a, so that both are -1."""
    components = {
        "a": model("Gain", 2, {"k": 2, "b": 1}, keys, **options),
        "b": model("Gain", 3, None, keys, **options),
    }
    return scenario(
        components, CYCLE, coupling=coupling or {}, changes=[{"at": 0.5, "set": {"a.k": 3}}]
    )


@pytest.mark.parametrize("declare_dependencies", [True, False])
@pytest.mark.parametrize(
    "options",
    [{"saves_state": False}, {"interfaces": ("cs",)}, {"interfaces": ("me",)}],
    ids=["switching to Model Exchange", "rollback", "Model Exchange"],
)
def test_a_loop_of_gain_two_gives_its_exact_solution(options, declare_dependencies):
    result = plantloop.run(loop_of_gain_two(declare_dependencies=declare_dependencies, **options))
    np.testing.assert_allclose(result["b.y"], [-1] * 6 + [-0.5] * 5, atol=1e-11)


def test_a_loop_across_both_interfaces_is_solved_by_rollback():
    result = plantloop.run(loop_of_gain_two().override({"a.interface": "cs", "b.interface": "me"}))
    np.testing.assert_allclose(result["b.y"], [-1] * 6 + [-0.5] * 5, atol=1e-11)


@pytest.mark.parametrize("declare_dependencies", [True, False])
def test_a_loop_that_cannot_be_solved_is_refused_by_its_signals(declare_dependencies):
    options = {"interfaces": ("cs",), "saves_state": False}
    with pytest.raises(plantloop.InputError, match=r"b.y → a.u, a.y → b.u form an algebraic loop"):
        plantloop.run(loop_of_gain_two(declare_dependencies=declare_dependencies, **options))


def test_a_loop_may_be_delayed_on_request():
    options = {"interfaces": ("cs",), "saves_state": False}
    system = loop_of_gain_two(coupling={"algebraic_loops": "delay"}, **options)
    assert plantloop.run(system.override({"a.k": 0.5}))["b.y"][0.4] == pytest.approx(2, abs=0.1)


def test_plain_feedback_is_no_loop_though_the_fmus_declare_no_dependencies():
    options = {"interfaces": ("cs",), "saves_state": False, "declare_dependencies": False}
    assert error(oscillator(0.01, options=options)) < 0.01


def test_a_loop_of_gain_one_fails_by_name():
    with pytest.raises(plantloop.RunFailed, match=r"algebraic loop .*a.y → b.u.* has no solution"):
        plantloop.run(loop_of_gain_two().override({"a.k": 1}))


def test_a_loop_of_controllers_is_refused_until_a_delay_opens_it():
    components = {"a": Law(lambda t, y: y + 1), "b": Law(lambda t, y: y)}
    with pytest.raises(plantloop.InputError, match=r"algebraic loop.*b.u → a.y, a.u → b.y"):
        plantloop.run(scenario(components, {"a.y": "b.u", "b.y": "a.u"}))
    connect = {"a.y": {"from": "b.u", "delay": 0.1}, "b.y": "a.u"}
    assert plantloop.run(scenario(components, connect))["b.u"].tolist() == list(range(1, 12))


@pytest.mark.parametrize("fmi", [2, 3])
def test_error_control_makes_a_coarse_step_accurate(fmi):
    errors = [error(oscillator(0.5, fmi, tolerance=t)) for t in (None, 1e-4, 1e-6)]
    assert errors[0] > 0.1 and errors[1] < 0.02 and errors[2] < errors[1] / 5


def test_error_control_retries_a_discarded_step():
    components = {"a": model("Picky", parameters={"x": 1}), "b": model("Gain")}
    result = plantloop.run(scenario(components, {"b.u": "a.y"}, coupling={"tolerance": 1e-3}))
    np.testing.assert_allclose(result["b.y"], np.exp(-result["time"]))


def test_error_control_names_the_fmus_that_cannot_roll_back():
    with pytest.raises(plantloop.InputError, match=r"a, b cannot save state.*check --coupling"):
        plantloop.run(oscillator(0.1, options={"saves_state": False}, tolerance=1e-4))


def test_halving_the_step_estimates_the_coupling_error():
    system = oscillator(0.01, options={"saves_state": False}, method="jacobi")
    assert plantloop.coupling_error(system)["a.y"][0] == pytest.approx(error(system), rel=0.1)


@pytest.mark.parametrize("extrapolation", ["hold", "linear"])
@pytest.mark.parametrize("method", ["gauss-seidel", "jacobi"])
def test_threads_do_not_change_the_result(method, extrapolation):
    def run(threads):
        base = oscillator(0.1, method=method, threads=threads, extrapolation=extrapolation)
        extra = {name: model("Lag", parameters={"a": rate}) for name, rate in (("c", 1), ("d", 2))}
        connect = {**CYCLE, "c.u": "a.y", "d.u": "a.y"}
        return plantloop.run(
            base.replace(components=base.components | extra, connect=connect)
        ).frame

    assert run(1).equals(run(3))


def test_a_failure_in_a_thread_names_its_component():
    components = {"good": model("Lag"), "bad": model("Faulty", fault="error")}
    with pytest.raises(plantloop.RunFailed, match=r"bad failed between t = 0.5 and 0.6.*stuck"):
        plantloop.run(scenario(components, coupling={"threads": 2}))


def test_a_chain_of_a_thousand_is_planned_without_recursion():
    gain = model("Gain", parameters={"b": 1})
    components = {f"g{i}": gain for i in reversed(range(1000))}
    connect = {f"g{i + 1}.u": f"g{i}.y" for i in range(999)}
    result = plantloop.run(scenario(components, connect, record="g999.y"))
    assert result["g999.y"].tolist() == [1000] * 11


@pytest.mark.parametrize("interfaces", [("cs",), ("cs", "me")])
def test_an_fmu_that_feeds_itself_is_solved(interfaces):
    gain = model("Gain", parameters={"k": 2, "b": 1}, interfaces=interfaces)
    np.testing.assert_allclose(plantloop.run(scenario({"a": gain}, {"a.u": "a.y"}))["a.y"], -1)


def test_a_nonlinear_loop_between_modelica_models_follows_its_exact_solution(tmp_path):
    (tmp_path / "A.mo").write_text(
        "model A input Real u; output Real y; equation y = time - u^3; end A;"
    )
    components = {"a": {"model": tmp_path / "A.mo"}, "b": model("Gain", parameters={"k": 2})}
    result = plantloop.run(scenario(components, CYCLE, stop=20, step=1))
    y = result["a.y"]
    np.testing.assert_allclose(y + 8 * y**3, result["time"], atol=1e-9)


@pytest.mark.parametrize(("plant", "noted"), [("Gain", True), ("Lag", False)])
def test_a_loop_that_only_sampling_opens_is_pointed_out(plant, noted):
    components = {"a": model(plant), "b": {"use": "expression", "expression": "2 * a.y"}}
    notes = plantloop.run(scenario(components, {"a.u": "b.output"})).info.notes
    assert any("diverges if its gain is above 1" in note for note in notes) == noted
