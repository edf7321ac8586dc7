"""Files as people save them give what the clean file gives, or a message naming the cell."""

import subprocess
import sys

import numpy as np
import pytest

from plantloop.fmu.errors import InputError
from plantloop.tables import read_grid, read_table
from support.paths import shared_data


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "mes données.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


def names(table):
    return [signal.name for signal in table.signals]


def units(table):
    return [signal.unit and signal.unit.name for signal in table.signals]


SAME = {
    "clean": "time,u,v\n0,1200.5,-1\n0.5,2,3\n",
    "windows": "\ufefftime,u,v\r\n0,1200.5,-1\r\n0.5,2,3",
    "old mac": "time,u,v\r0,1200.5,-1\r0.5,2,3\r",
    "semicolons": "Time;u;v\n0;1200,5;-1\n0,5;2;3\n",
    "thousands points": "sep=;\nTIME;u;v\n0;1.200,5;-1\n0,5;2;3\n",
    "thousands commas": 'time,u,v\n0,"1,200.5",-1\n0.5,2,3\n',
    "thousands spaces": "time;u;v\n0;1 200,5;−1\n0,5;2;3\n",
    "swiss": "time;u;v\n0;1'200.5;-1\n0.5;2;3\n",
    "quoted commas": '"time","u","v"\n"0","1200,5","-1"\n"0,5","2","3"\n',
    "spaced quotes": '"time", "u", "v"\n0, "1200.5", -1\n0.5, "2", 3\n',
    "tabs": "time\tu\tv\n0\t1200,5\t-1\n0,5\t2\t3\n",
    "bars": "time | u | v\n0 | 1200.5 | -1\n0.5 | 2 | 3\n",
    "aligned": "  time      u   v\n   0.0 1.2005D3  -1\n   0.5      2   +3\n",
    "aligned commas": "time u v\n0 1200,5 -1\n0,5 2 3\n",
    "title": "Test 3, rig B\n2024-01-05\nRate,100\n\ntime,u,v\n0,1200.5,-1\n0.5,2,3\n",
    "padded title": "Run seven,,\n,,\ntime,u,v\n0,1200.5,-1\n,,\n0.5,2,3\n,,\n",
    "comments": '# a 5" pipe\ntime,u,v\n# start\n0,1200.5,-1\n% a, b, c, d, e\n0.5,2,3\n',
    "numpy header": "# made today\n# time u v\n0 1200.5 -1\n0.5 2 3\n",
    "empty columns": ",time,,u,v,\n,0,,1200.5,-1,\n,0.5,,2,3,\n",
    "ragged": "time,u,v,\n0,1200.5,-1\n   \n0.5,2,3,,,\n",
    "time last": "u,v,t\n1200.5,-1,0\n2,3,0.5\n",
    "milliseconds": "time [ms],u,v\n0,1200.5,-1\n500,2,3\n",
    "units row": "time,u,v\nms,,-\n0,1200.5,-1\n500,2,3\n",
    "clock": "time,u,v\n11:59:59.75 AM,1200.5,-1\n12:00:00.25 PM,2,3\n",
    "stopwatch": "time,u,v\n01:59.9,1200.5,-1\n02:00.4,2,3\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_each_spelling_gives_the_same_table(saved, text):
    table = read_table(saved(text))
    assert names(table) == ["u", "v"]
    assert table.time.tolist() == [0, 0.5]
    assert table.values.tolist() == [[1200.5, -1], [2, 3]]
    assert table.values.flags.c_contiguous


REFUSED = {
    "time,u\n0,1\n\n1,\n": r"line 4, column 'u'.*missing",
    "time,u,v\n0,1,2\n1,2\n": r"line 3, column 'v'.*missing",
    "time,u,v\n0,1\n1,2\n": r"line 2, column 'v'.*missing",
    "time,u\nNaN,NaN\n1,2\n": r"line 2, column 'time'.*NaN",
    "time,u\nabc,def\n1,2\n2,3\n": r"line 2, column 'time': 'abc'",
    "O,1.5\n1,2.5\n2,3.5\n": r"line 1, column 'column1': 'O'",
    "time,u\n0,1\n1,inf\n": r"line 3.*infinite",
    "time,u\n0,1\n1,l0\n2,3\n": r"line 3, column 'u': 'l0' is not a number",
    "time,u\n0,1\n#REF!,2\n2,3\n": r"line 3.*'#REF!'",
    "time,u\n0,5 kW\n1,6 kW\n": r"line 2.*'5 kW'.*header",
    "title\ntime,u\n0,1\n2,1\n1,1\n": r"line 5.*backwards, from 2 s to 1 s",
    'time,note,u\n0,"two\nlines",1\n1,x,\n': r"line 4, column 'u'",
    'time,u,note\n0,1,a\n1,2,"b\n2,3,c\n': r"line 3.*never closed",
    "time,u,u\n0,1,2\n": r"2 columns called 'u'",
    "time,u\n0,0,1,5\n0,5,2,5\n": r"line 2.*beyond the header",
    "time;u\n0;1,234\n1;2,345\n": r"line 2.*'1,234' reads two ways.*decimal",
    "time;u\n0;1.234\n1;2\n": r"line 2.*'1.234' reads two ways",
    "time;u\n0;1,5\n1;2.5\n2;3,5\n": r"line 3.*'2.5'",
    "time,u\n0,1 200\n1,3 400\n": r"line 2.*one number or as an array",
    "time,u\n0,1 2\n1,3 4 5\n": r"line 3.*2 values",
    "time,u\n01/02/2024,1\n01/03/2024,2\n": r"line 2.*'01/02/2024' reads two ways",
    "time,u\n2024-02-28,1\n2024-02-30,2\n": r"line 3.*not a valid date",
    "time,u\n2024-02-28 10:00Z,1\n2024-02-28 11:00,2\n": r"line 3.*no time zone",
    "time,u\n23:59,1\n00:01,2\n": r"line 3.*midnight",
    "timestamp,u\n45363.5,1\n45364,2\n": r"line 2.*spreadsheets",
    "time [m],u\n0,1\n": r"'m', which is not a unit of time",
    "step,T\n0,20\n1,21\n": r"either 'step' or 'T'",
    "name,u\na,1\nb,2\n": r"'a' is not a time",
    "u\n1\n2\n": r"no column besides its time.*dt",
    "time,u\n": r"no rows",
    " \n": r"is empty",
    "time,T\n0,1\n# °C\n".encode("latin-1"): r"line 3.*UTF-8",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=range(len(REFUSED)))
def test_faults_are_pointed_at(saved, text, message):
    with pytest.raises(InputError, match=f"données.csv.*{message}"):
        read_table(saved(text))


def test_the_decimal_mark_comes_from_the_option_or_from_another_column(saved):
    assert read_table(saved("time;u\n0;1,234\n"), decimal=",").values[0, 0] == 1.234
    assert read_table(saved("time;u\n0;1,234\n"), decimal=".").values[0, 0] == 1234
    assert read_table(saved("time;u\n0,5;1.234\n")).values[0, 0] == 1234
    assert read_table(saved("time\tu\n0,5\t1.000\n")).values[0, 0] == 1000
    assert read_table(saved("time,u\n0,1.234\n")).values[0, 0] == 1.234


def test_units_are_told_from_names(saved):
    header = 'Time(min),speed [rpm],T (degC),x[1],A[1,2],"A[2,2] [m]",der(h),T (north),F[kN],k [-]'
    table = read_table(saved(f"{header}\n2{',1' * 9}\n"))
    assert table.time.tolist() == [120]
    assert names(table) == ["speed", "T", "x[1]", "A[1,2]", "A[2,2]", "der(h)", "T (north)", *"Fk"]
    assert units(table) == ["rpm", "degC", None, None, "m", None, None, "kN", None]


@pytest.mark.parametrize(
    "head", ["t,h,k\ns,m,1", "Drop,test,one\nt,h,k\n[s],[m],[-]", "t [s]  h [m]  k"]
)
def test_units_above_the_data(saved, head):
    table = read_table(saved(head + ("\n0,1,2\n" if "," in head else "\n0 1 2\n")))
    assert (names(table), units(table)) == (["h", "k"], ["m", None])


def test_options_name_the_time_the_units_and_the_step(saved):
    path = saved("x,Clock\n1 2,60\n3 4,120\n")
    table = read_table(path, time="clock", units={"Clock": "min", "x": "mm"})
    assert (table.time.tolist(), units(table)) == ([3600, 7200], ["mm", "mm"])
    with pytest.raises(InputError, match="Did you mean 'Clock'"):
        read_table(path, time="Clok")
    table = read_table(saved("speed\n1,5\n2,5\n"), dt=0.5)
    assert (table.time.tolist(), table.values.tolist()) == ([0, 0.5], [[1.5], [2.5]])
    with pytest.raises(InputError, match="takes no dt"):
        read_table(saved("time,u\n0,1\n"), dt=1)


def test_a_file_without_a_header_numbers_its_columns(saved):
    table = read_table(saved("The record of a long day\n0 1\n1 2\n1 3\n"))
    assert (names(table), table.time.tolist()) == (["column2"], [0, 1, 1])


def test_a_temperature_is_not_taken_for_the_time(saved):
    assert names(read_table(saved("Zeit,T\n0,21\n1,20\n"))) == ["T"]
    assert names(read_table(saved("Zeit,T [K]\n0,20\n1,21\n"))) == ["T"]
    assert names(read_table(saved("U,T\n5,0\n4,1\n"))) == ["U"]


@pytest.mark.parametrize(
    "rows",
    [
        "when;u\n2024-03-12T23:00:00;1\n2024-03-13T01:00:00;2",
        "u;when\n1;12.03.2024 23:00\n2;13.03.2024 01:00",
        "when;u\n12/03/2024 23:00;1\n13/03/2024 1:00;2",
        "when;u\n3/12/24 11:00 PM;1\n3/13/24 1:00 AM;2",
        "when;u\n12 Mar 2024 23:00;1\n13 Mar 2024 01:00;2",
        "when;u\n2024-10-27 01:30 +02:00;1\n2024-10-27 02:30 +01:00;2",
        "Date;Time;u\n2024-03-12;23:00;1\n2024-03-13;01:00;2",
        "when;u\n2024-03-12 22:00;1\n2024-03-12 24:00;2",
        "when;u\n03-Nov-24 12:30:00 AM EDT;1\n03-Nov-24 1:30:00 AM EST;2",
        "when;u\n27.10.2024 01:30 CEST;1\n27.10.2024 02:30 CET;2",
        "when;u\n2024-03-12 23:00 SGT;1\n2024-03-13 01:00 SGT;2",
        "when;u\n2024-10-27 01:30 GMT+2;1\n2024-10-27 02:30 UTC+01:00;2",
        "timestamp;u\n1710284400;1\n1710291600;2",
        "time;u\n1710284400000;1\n1710291600000;2",
        "time;u\n1710284400000000001;1\n1710291600000000001;2",
        "date;u\n202403122300;1\n202403130100;2",
    ],
)
def test_dates_become_seconds_from_the_first_row(saved, rows):
    table = read_table(saved(rows))
    assert (names(table), table.time.tolist()) == (["u"], [0, 7200])


def test_a_year_of_two_digits_is_not_taken_for_the_day(saved):
    with pytest.raises(InputError, match="reads two ways, year first or last"):
        read_table(saved("when,u\n24-03-13 23:00,1\n24-03-14 01:00,2"))
    assert read_table(saved("when,u\n13-03-24 23:00,1\n14-03-24 01:00,2")).time[1] == 7200


def test_kinds_of_columns(saved):
    table = read_table(
        saved(
            "time,on,mode,n,low,high\n"
            f'0,TRUE,"a, b",{2**53},{-(2**63) + 1},{2**64 - 1}\n1,false,,1,{2**53 + 1},0\n'
        )
    )
    assert [s.kind for s in table.signals] == ["boolean", "text", "real", "int64", "uint64"]
    on, mode, _, low, low_rest, high, high_rest = table.values.T
    assert on.tolist() == [1, 0]
    assert [table.texts[int(place)] for place in mode] == ["a, b", ""]
    assert [int(a) + int(b) for a, b in zip(low, low_rest, strict=True)] == [1 - 2**63, 2**53 + 1]
    assert int(high[0]) + int(high_rest[0]) == 2**64 - 1


def test_a_grid_keeps_gaps_and_leaves_faults_to_those_who_need_the_column(saved):
    grid = read_grid(saved("force,gap,odd\nkN,mm,\n3,,1\n2,n/a,?!\n1,4,2\n"))
    assert (grid.column("FORCE").values.tolist(), grid.column("force").unit) == ([3, 2, 1], "kN")
    np.testing.assert_array_equal(grid.column("gap").values, [np.nan, np.nan, 4])
    with pytest.raises(InputError, match="line 4, column 'odd'"):
        grid.check(grid.column("odd"))


def test_limits_and_absent_files(saved, tmp_path):
    with pytest.raises(InputError, match="100,000 columns"):
        read_table(saved("time,u\n0,1\n1,2\n" + "1," * 100_001))
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_files_of_the_reference_fmus():
    table = read_table(shared_data("fmi_samples/csv/StateSpace_in.csv"))
    assert (names(table), table.values.tolist()) == (["u[1]", "u[2]"], [[1, 2], [3, 4]])
    table = read_table(shared_data("fmi_samples/csv/Feedthrough_out.csv"))
    assert [s.kind for s in table.signals[-4:]] == ["boolean", "text", "text", "real"]


def test_a_plain_file_needs_neither_pandas_nor_pint(saved):
    code = (
        "import sys; from plantloop.tables import read_table; read_table(sys.argv[1]);"
        "print({'pandas', 'pint'} & set(sys.modules))"
    )
    path = saved("time [s],u [rpm],on,mode\n0,1.5,true,a\n\n1,2,false,b,\n")
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"
