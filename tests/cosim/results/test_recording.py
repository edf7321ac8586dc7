import csv
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError, SimulationError
from plantloop.results.info import RunInfo
from plantloop.signals import Signal
from support.paths import ROOT
from support.recordings import INFO, recorded, recording

# Before pandas 3.1, only float_precision reads a float exactly.
pytestmark = pytest.mark.filterwarnings("ignore:The .float_precision. argument")

FORMATS = pytest.mark.parametrize("suffix", [".csv", ".parquet"])
TEXTS = ["plain", 'é, "quoted"\nlines', "x;y"]
SIGNED = [-(2**63), 2**63 - 1, 2**53 + 1]
UNSIGNED = [2**64 - 1, 0, 2**63 + 1]


def read(path):
    if path.suffix == ".csv":
        return pd.read_csv(path, index_col="time", float_precision="round_trip")
    return pd.read_parquet(path).set_index("time")


def every_kind(**options):
    kinds = ["real", "boolean", "integer", "int64", "uint64", "text", "real"]
    made = recording([Signal(f"s{i}", kind) for i, kind in enumerate(kinds)], **options)
    made.texts += TEXTS
    for i in range(3):
        wide = [part for n in (SIGNED[i], UNSIGNED[i]) for part in (float(n), n - int(float(n)))]
        made.append(np.array([[i, 1.0, i % 2, -i, *wide, i, i / 3]], dtype=float))
    return made.finish(INFO)


@FORMATS
@pytest.mark.parametrize("keep", [True, False])
def test_columns_keep_their_kind(tmp_path, suffix, keep):
    path = tmp_path / f"résultat 1{suffix}"
    result = every_kind(output=path, keep=keep)
    result.save(tmp_path / f"saved{suffix}")
    for frame in (result.frame, read(path), read(tmp_path / f"saved{suffix}")):
        assert "".join(frame[name].dtype.kind for name in frame) == "fbiiuOf"
        assert frame.to_dict("list") == {
            "s0": [1.0, 1.0, 1.0],
            "s1": [False, True, False],
            "s2": [0, -1, -2],
            "s3": SIGNED,
            "s4": UNSIGNED,
            "s5": TEXTS,
            "s6": [0, 1 / 3, 2 / 3],
        }


def test_shown_columns_are_picked_and_ordered():
    assert every_kind(shown=["s6", "s4"]).frame.iloc[2].to_dict().keys() == {"s6", "s4"}
    assert every_kind(shown=["s6", "s4"])["s4"].tolist() == UNSIGNED
    assert every_kind(shown=[]).frame.shape == (3, 0)


@FORMATS
def test_any_float_survives_a_file_of_several_blocks(tmp_path, suffix):
    bits = np.random.default_rng(2).integers(0, 2**64, (30_000, 20), dtype=np.uint64)
    values = bits.view(float)
    values[0, :5] = np.nan, np.inf, -np.inf, 5e-324, -0.0
    path = tmp_path / f"out{suffix}"
    columns = {f"x[{i}]": column for i, column in enumerate(values.T)}
    recorded(np.arange(30_000) / 60, columns, output=path, chunk=7001, keep=False, spool=False)
    np.testing.assert_array_equal(read(path).to_numpy(), values)
    np.testing.assert_array_equal(read(path).index, np.arange(30_000) / 60)


def test_csv_is_plain_and_text_stays_text(tmp_path):
    made = recording(["p.x[1]", "p.a[1,2]", Signal("=name", "text")], output=tmp_path / "a.csv")
    made.texts += ["=1+1", " @SUM(A1)"]
    made.append(np.array([[0, -1.5, 2, 0], [0.1, 0, 0, 1]]))
    made.finish(INFO)
    assert (tmp_path / "a.csv").read_text() == (
        "time,p.x[1],\"p.a[1,2]\",'=name\n0.0,-1.5,2.0,'=1+1\n0.1,0.0,0.0,' @SUM(A1)\n"
    )


def test_parquet_holds_units(tmp_path):
    result = recorded([0], {Signal("h", unit=Unit("m")): [1], "n": [1]})
    result.save(tmp_path / "a.parquet")
    assert pyarrow.parquet.read_schema(tmp_path / "a.parquet").field("h").metadata[b"unit"] == b"m"
    assert result.units == {"h": "m", "n": ""}


@given(st.integers(1, 9), st.lists(st.integers(0, 70), max_size=6))
def test_stride_shows_every_nth_row_and_the_last(stride, chunks):
    made, count = recording(["y"], {"top": "max(y)"}, stride=stride, expected_rows=50), 0
    for size in chunks:
        rows = np.arange(count, count + size, dtype=float).repeat(2).reshape(-1, 2)
        made.append(rows)
        rows[:] = -1
        count += size
    assert len(made) == count
    expected = sorted({*range(0, count, stride), count - 1} - {-1})
    assert made.finish(INFO)["y"].tolist() == expected


@FORMATS
def test_the_file_appears_only_at_the_end_also_after_a_failure(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    made = recording(["y"], output=path)
    made.append(np.ones((3, 2)))
    assert not path.exists()
    made.finish(RunInfo("trial", failure="It broke."))
    made.discard()
    assert list(tmp_path.iterdir()) == [path]
    assert len(read(path)) == 3


@FORMATS
def test_a_run_without_rows_writes_the_header(tmp_path, suffix):
    result = recorded([], {"y": []}, output=tmp_path / f"out{suffix}", keep=False)
    assert read(tmp_path / f"out{suffix}").shape == result.frame.shape == (0, 1)


@FORMATS
def test_discard_leaves_an_earlier_file_alone(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_text("earlier")
    made = recording(["y"], output=path)
    made.append(np.ones((300_000, 2)))
    made.discard()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", ".csv or .parquet"),
        ("folder.csv", "is a folder"),
        ("file/out.csv", "not a folder"),
        ("x" * 300 + ".csv", "too long"),
    ],
)
def test_a_bad_output_is_refused_at_once(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        recording(["y"], output=tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_full_disk_is_one_message_and_leaves_nothing(tmp_path, monkeypatch):
    def full(self, rows):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("plantloop.results.csv_file.CsvFile.write", full)
    with pytest.raises(SimulationError, match=r"out\.csv: No space left"):
        recorded(np.arange(200_000), {"y": np.ones(200_000)}, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


ACTIONS = st.one_of(
    st.tuples(st.just("append"), st.sampled_from([1, 2, 100, 17_000])),
    st.tuples(st.sampled_from(["mark", "rewind", "peek"]), st.integers(0, 9)),
)


@given(st.lists(ACTIONS, max_size=12), st.sampled_from([1, 3]))
def test_marks_restore_in_any_order(actions, stride):
    formulas = {"area": "integral(y)", "spread": "max(y - mean(y))"}
    made = recording(["y"], formulas, stride=stride, expected_rows=500)
    random, values, marks = np.random.default_rng(3), np.empty(0), []
    for action, number in [*actions, ("peek", 0)]:
        if action == "append":
            new = random.normal(size=number)
            made.append(np.column_stack([len(values) + np.arange(number), new]))
            values = np.append(values, new)
        elif action == "mark":
            marks.append((made.mark(), values))
        elif action == "rewind" and marks:
            mark, values = marks[number % len(marks)]
            made.rewind(mark)
        elif action == "peek":
            seen = made.peek(INFO, np.array([len(values), 7.0]))
            time, whole = np.arange(len(values) + 1), np.append(values, 7)
            straight = recorded(time, {"y": whole}, formulas, stride=stride)
            assert seen.metrics == straight.metrics
            assert seen.frame.equals(straight.frame)
        assert len(made) == len(values)


def test_the_frame_is_the_recording_itself():
    result = recorded(np.arange(999), {"y": np.ones(999)}, expected_rows=999, chunk=10)
    assert np.shares_memory(result["y"].to_numpy(), next(result.blocks()))


def test_signals_by_name():
    result = recorded([0, 1], {"p.level": [1, 2], "p.x[1,1]": [3, 4], "p.v[1]": [5, 6]})
    assert result["p.level"].to_dict() == {0: 1, 1: 2}
    assert result["p.x[1, 1]"].tolist() == [3, 4]
    assert result["p.v"].shape == (2, 1)
    assert result["time"].tolist() == [0, 1]
    assert "p.x" in result
    with pytest.raises(InputError, match=r"Did you mean 'p\.level'"):
        result["p.levle"]


@pytest.mark.parametrize("keep", [True, False])
def test_a_result_pickles(keep):
    result = every_kind(keep=keep, metrics={"top": "max(s6)"}, expected_rows=10**6)
    frame, pickled = result.frame, pickle.dumps(result)
    assert len(pickled) < 5000
    assert pickle.loads(pickled).frame.equals(frame)
    assert "3 rows" in repr(result)
    assert "top = 0.666667" in repr(pickle.loads(pickled))


def test_a_result_without_rows_has_metrics():
    result = recorded([0, 1], {"y": [1, 2]}, {"top": "max(y)"}, keep=False, spool=False)
    assert result.metrics == {"top": 2}
    with pytest.raises(InputError, match="not its rows"):
        _ = result.frame


STREAM = """
import sys, tracemalloc
import numpy as np
from plantloop.signals import Signal
from support.recordings import INFO, recording

signals = [*(f"x[{i}]" for i in range(8)), Signal("mode", "text"), Signal("on", "boolean")]
made = recording(signals, {"m": "std(x)"}, output=sys.argv[1], keep=False)
made.texts.append("idle")
rows = np.zeros((10_000, 11))
tracemalloc.start()
for first in range(0, 1_200_000, 10_000):
    rows[:, 0] = np.arange(first, first + 10_000)
    made.append(rows)
assert made.finish(INFO).metrics == {"m": 0}
assert "pandas" not in sys.modules
print(tracemalloc.get_traced_memory()[1])
"""


def test_streaming_needs_neither_pandas_nor_memory_for_the_rows(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}

    def peak_bytes(script, name):
        command = [sys.executable, "-c", script, tmp_path / name]
        return int(subprocess.check_output(command, env=environment))

    assert peak_bytes(STREAM, "out.parquet") < 70e6  # the rows are 106 MB
    peak_bytes(STREAM.replace("1_200_000", "30_000"), "out.csv")
    with (tmp_path / "out.csv").open() as file:
        assert sum(row["mode"] == "idle" for row in csv.DictReader(file)) == 30_000
