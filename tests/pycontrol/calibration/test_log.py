"""Logs as loggers write them."""

import numpy as np
import pandas
import pytest

import plantloop
from plantloop import InputError
from plantloop.control.calibration import read_log
from plantloop.tables import read_table

AUTUMN = "date,u\n" + "".join(
    f"2024-10-27 {clock},{k}\n"
    for k, clock in enumerate(["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"])
)


@pytest.fixture
def read(tmp_path):
    def written(text, **keys):
        (tmp_path / "log.csv").write_text(text)
        return read_log(tmp_path / "log.csv", **keys)

    return written


def test_the_zone_tells_the_repeated_hour_apart(read):
    log = read(AUTUMN, zone="Europe/Berlin")
    assert log.time.tolist() == [1800 * k for k in range(6)]
    assert log.columns["u"].tolist() == [*range(6)]
    assert log.origin == np.datetime64("2024-10-26T23:30")
    assert "give the 'zone'" in read(AUTUMN).notes[0]


def test_the_skipped_hour_is_no_gap(read):
    text = "date,u\n2024-03-31 00:00,1\n2024-03-31 01:00,2\n2024-03-31 03:00,3\n"
    assert read(text, zone="Europe/Berlin").time.tolist() == [0, 3600, 7200]


def test_offsets_need_no_zone(read):
    text = "date,u\n2024-10-27T02:30+02:00,1\n2024-10-27T02:00+01:00,2\n"
    assert read(text).time.tolist() == [0, 1800]


def test_whatever_is_lost_is_counted(read):
    log = read(
        "time,u,mode\n30,4,on\n0,1,on\n10,Bad,off\n,9,on\n20,,on\n30,4,on\n90,5,on\n",
    )
    assert log.time.tolist() == [0, 10, 20, 30, 90]
    np.testing.assert_equal(log.columns["u"], [1, np.nan, np.nan, 4, 5])
    assert log.lost == {"no time": 1, "a copy of the row before": 1}
    assert log.notes == ("u: 1 cell without a number, so missing.", "The log has 1 gap in time.")
    assert "mode" in log.unusable


def test_a_column_may_be_named_with_its_unit(read):
    log = read("time,T (degC),x[1]\n0,21,1\n1,22,2\n")
    assert log.matching(("T (degC)", "x[1]")) == ["T", "x[1]"]
    with pytest.raises(InputError, match="has no column"):
        log.matching(("T [K]",))


def test_a_loggers_mark_is_no_reading(read):
    log = read("time,T,P\n0,21,9000\n1,-9999,9999\n2,22,12000\n")
    np.testing.assert_equal(log.columns, {"T": [21, np.nan, 22], "P": [9000, 9999, 12000]})
    assert log.notes == ("T: 1 cell of -9999, a logger's mark for no reading, so missing.",)


@pytest.mark.parametrize(("interpolate", "bridged"), [("linear", 2), ("hold", 1.5)])
def test_a_scenario_fills_such_a_log_only_if_told_to(tmp_path, interpolate, bridged):
    (tmp_path / "log.csv").write_text("time,u,on,empty\n0,1.5,true,\n1,Bad,,\n2,2.5,false,\n")
    table = {"table": tmp_path / "log.csv", "interpolate": interpolate}
    scenario = plantloop.Scenario(step=1, stop=2, components={"log": table})
    frame = plantloop.run(scenario.override({"log.missing": "fill"})).frame
    assert frame.to_dict("list") == {"log.u": [1.5, bridged, 2.5], "log.on": [True, True, False]}
    with pytest.raises(InputError, match="line 3"):
        plantloop.run(scenario)


def test_a_number_that_cannot_be_read_is_not_taken_for_missing(read):
    assert "(3.5)" in read("time,u\n0,1.5\n1,Bad\n2,(3.5)\n3,2.5\n4,1\n").unusable["u"]


def test_columns_of_one_name(read):
    log = read("time,u,time,u,v,v\n0,1,0,5,7,7\n1,2,1,6,8,8\n")
    found = {name: values.tolist() for name, values in log.columns.items()}
    assert found == {"u#1": [1, 2], "u#2": [5, 6], "v": [7, 8]}
    assert "Left out 1 column repeating v." in log.notes
    with pytest.raises(InputError, match="u#1"):
        log.column("u")


def test_resampling_agrees_with_pandas():
    dates = pandas.date_range("2024-01-01 00:20", periods=40, freq="10min")
    frame = pandas.DataFrame({"date": dates, "T": np.sin(range(40)), "energy": np.arange(40.0)})
    frame = frame.drop(index=range(10, 17))
    log = read_log(frame, resample="1h", sum=["ener*"])
    hours = frame.resample("1h", on="date")
    kept = hours.size() > 0
    assert log.dates(log.time).tolist() == kept.index[kept].tolist()
    np.testing.assert_allclose(log.columns["T"], hours["T"].mean()[kept])
    np.testing.assert_allclose(log.columns["energy"], hours["energy"].sum(min_count=6)[kept])


@pytest.fixture
def epw(tmp_path):
    """Two days, six hours behind UTC. The temperature counts the hours, and the wind is missing."""
    lines = ["LOCATION,Town,,,,0,42.0,-88.0,-6.0,200", *["COMMENTS"] * 7]
    for k in range(48):
        fields = [1999, 1, 1 + k // 24, 1 + k % 24, 0, "?", k + 1, 0, 50, 100_000, *[0] * 11, 999]
        lines.append(",".join(map(str, fields + [0] * 13)))
    (tmp_path / "town.epw").write_text("\n".join(lines))
    return tmp_path / "town.epw"


def test_weather_is_a_table(epw):
    table = read_table(epw)
    names = [signal.name for signal in table.signals]
    assert table.time.tolist() == (3600 * table.values[:, names.index("temp_air")]).tolist()
    assert "wind_speed" not in names


def test_weather_joins_a_log_by_the_time_of_year(read, epw):
    log = read("date,u\n2024-01-01 08:30Z,1\n2024-01-02 06:00Z,2\n2024-03-01 06:00Z,3", weather=epw)
    np.testing.assert_equal(log.columns["temp_air"], [2.5, 24, np.nan])
    assert log.units["temp_air"] == "degC"


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("date,u\n01/02/2024,1\n01/03/2024,2\n", {}, "line 2.*reads two ways"),
        (AUTUMN, {"zone": "Europe/Berln"}, "Europe/Berlin"),
        (AUTUMN, {"needs_time": True}, "2 rows with a time used before"),
        ("date,u\n2024-03-31 02:30,1\n", {"zone": "Europe/Berlin"}, "clocks skipped"),
        ("time,u\n0,1\n60,2\n", {"resample": "1s"}, "a row every 60 s"),
        ("a,u\n0,1\n60,2\n", {"resample": "1h"}, "no time column"),
        ("time,u\n0,1\n60,2\n", {"weather": "town.epw"}, "no dates"),
    ],
)
def test_bad_logs(read, text, keys, cause):
    with pytest.raises(InputError, match=cause):
        read(text, **keys)
