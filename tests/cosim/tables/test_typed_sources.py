import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from plantloop.fmu.errors import InputError
from plantloop.tables import read_table

COLUMNS = {"u [rpm]": [1.5, 2], "on": [True, False], "mode": ["a", "b"]}


def check(table):
    assert table.time.tolist() == [0, 60]
    assert [(s.name, s.kind) for s in table.signals] == [
        ("u", "real"),
        ("on", "boolean"),
        ("mode", "text"),
    ]
    assert table.signals[0].unit.name == "rpm"
    assert table.values[:, :2].tolist() == [[1.5, 1], [2, 0]]
    assert [table.texts[int(place)] for place in table.values[:, 2]] == ["a", "b"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({**COLUMNS, "time": [0, 60]}),
        pd.DataFrame(COLUMNS, index=pd.Index([0, 60], name="time")),
        pd.DataFrame(COLUMNS, index=[0.0, 60.0]),
        pd.DataFrame(COLUMNS, index=pd.to_timedelta([0, 1], "min")),
        pd.DataFrame(COLUMNS, index=pd.date_range("2024-01-01", periods=2, freq="min", tz="CET")),
    ],
)
def test_frames_and_parquet(frame, tmp_path):
    check(read_table(frame))
    frame.to_parquet(tmp_path / "table.parquet")
    check(read_table(tmp_path / "table.parquet"))


def test_mappings():
    check(read_table({"time": np.array([0, 60]), **COLUMNS}))
    with pytest.raises(InputError, match="'u' has 1 values, but 'time' has 2"):
        read_table({"time": [0, 1], "u": [1]})
    with pytest.raises(InputError, match=r"row 2, column 'u'.*NaN"):
        read_table({"time": [0, 1], "u": [1, np.nan]})
    for bad in (3, [1, "a"], [[1], [2]]):
        with pytest.raises(InputError, match="column 'u'"):
            read_table({"time": [0, 1], "u": bad})
    with pytest.raises(InputError, match="file, a data frame"):
        read_table([1, 2])


def test_a_spreadsheet_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (
        ["Rig B"],
        [],
        [None, "when", *COLUMNS],
        [None, datetime.datetime(2024, 1, 2), 1.5, True, "a"],
        [None, datetime.datetime(2024, 1, 2, 0, 1), 2, False, "b"],
    ):
        sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    check(read_table(tmp_path / "log.xlsx"))
    sheet["C5"] = None
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match="line 5, column 'u'"):
        read_table(tmp_path / "log.xlsx")


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_misnamed_file(tmp_path, name):
    (tmp_path / name).write_text("time,u\n0,1\n")
    with pytest.raises(InputError, match="can be read"):
        read_table(tmp_path / name)
