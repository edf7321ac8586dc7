import pytest

import plantloop


def inflow(folder, text, column="flow"):
    (folder / "demand.csv").write_text(text)
    scenario = plantloop.Scenario(
        step=30,
        stop="demand",
        folder=folder,
        components={"plant": {"model": "Tank"}, "demand": {"table": "demand.csv"}},
        connect={"plant.inflow": f"demand.{column}"},
    )
    return plantloop.run(scenario)["plant.inflow"]


def test_a_header_in_capitals_gives_the_same_run(tmp_path):
    text = "time [min],flow [l/s]\n0,1\n1,2\n"
    assert inflow(tmp_path, text.upper()).to_dict() == pytest.approx(
        {0: 1e-3, 30: 1.5e-3, 60: 2e-3}
    )


def test_columns_that_differ_only_in_case_stay_apart(tmp_path):
    text = "time,q,Q,Flow,FLOW\n0,1,2,3,4\n30,1,2,3,4\n"
    assert [inflow(tmp_path, text, name).max() for name in "qQ"] == [1, 2]
    with pytest.raises(plantloop.InputError, match="'flow' is not a signal"):
        inflow(tmp_path, text)
