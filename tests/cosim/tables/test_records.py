"""Ground motions in the formats of the networks, in plain columns, and synthetic."""

import sys

import numpy as np
import pytest
from scipy.signal import welch

import plantloop
from plantloop.fmu.errors import InputError
from plantloop.motion import Motion
from plantloop.tables import read_table

G = 9.80665
VALUES = np.array([0.5, -1.25, 2.0, -0.75, 0.25, -1.5, 1.0, -0.25])


def rows(values, cell, count):
    cells = [format(value, cell) for value in values]
    return "".join("".join(cells[at : at + count]) + "\n" for at in range(0, len(cells), count))


def peer(sizes, values=VALUES, cell="15.7E", unit="G"):
    title = "PEER STRONG MOTION RECORD\nNowhere, 1/1/2000, 090\n"
    return f"{title}ACCELERATION TIME SERIES IN UNITS OF {unit}\n{sizes}\n{rows(values, cell, 5)}"


def smc(length=8, rate=50.0):
    whole, reals = np.full(48, -32768), np.full(50, 1.7e38)
    whole[15:17], reals[1] = (2, length), rate
    header = "2 CORRECTED ACCELEROGRAM\n" + "*\n" * 10 + rows(whole, "10d", 8)
    return header + rows(reals, "15.7E", 5) + "| a\n| b\n" + rows(VALUES, "10.3E", 8)


def v2a(name, values):
    text = [
        "Corrected accelerogram 2000 NOW",
        "Number of points  8   Duration 0.14 sec",
        "Instrument corrected data at 0.020 sec intervals",
        f"Component {name}  Longitudinal Accelerometer Axis",
        "Acceleration:  peak  2.0 mm/s/s  at 0.04 sec",
    ]
    blocks = (rows(each, "8.2f", 10) for each in (values, 3 * values, 7 * values))
    return "\n".join(text + ["       0"] * 21) + "\n" + "".join(blocks)


def knet(duration=1):
    header = {
        "Origin Time": "2000/01/01 10:00:00",
        **{"Lat.": 35, "Long.": 138, "Depth. (km)": 10, "Mag.": 4, "Station Code": "AAA001"},
        **{"Station Lat.": 35, "Station Long.": 138, "Station Height(m)": 1},
        **{"Record Time": "2000/01/01 10:00:20", "Sampling Freq(Hz)": "8Hz"},
        **{"Duration Time(s)": duration, "Dir.": "N-S", "Scale Factor": "2000(gal)/8000000"},
        **{"Max. Acc. (gal)": 2, "Last Correction": "2000/01/01 10:00:00", "Memo.": ""},
    }
    counts = rows((4000 * VALUES + 777).astype(int), "9d", 8)
    return "".join(f"{key:18}{value}\n" for key, value in header.items()) + counts


def columns(*others, first=0.0, separator=" "):
    table = zip(first + 0.02 * np.arange(8), *others, strict=True)
    return "".join(separator.join(f"{cell:.4f}" for cell in row) + "\n" for row in table)


JMA = "SITE CODE= 米子\nLAT.= 35\nLON.= 133\nSAMPLING RATE= 50Hz\nUNIT  = gal(cm/s/s)\n"
JMA += "INITIAL TIME = 2000 01 01\n NS, EW, UD\n" + "".join(f"0,{v},1\n" for v in VALUES)
NEW, PAIRS, SINGLE = peer("NPTS=    8, DT=   .0200 SEC"), columns(VALUES), rows(VALUES, "", 1)


@pytest.fixture
def read(tmp_path):
    def read(name, text, **keys):
        (tmp_path / name).write_bytes(text.encode("shift-jis"))
        return read_table(tmp_path / name, record=True, **keys)

    return read


@pytest.mark.parametrize(
    ("name", "text", "keys", "factor"),
    [
        ("a.AT2", NEW, {}, G),
        ("a.txt", NEW.replace("\n", "\r\n"), {"unit": "g", "dt": 0.02}, G),
        ("a.at2", peer("8    0.0200    NPTS, DT"), {}, G),
        ("a.at2", peer("NPTS= 8, DT= .02 SEC, 0.1 POLE @ 25 HZ", cell=" .4E"), {}, G),
        ("a.smc", smc(), {}, 0.01),
        ("a.V2A", v2a("E", 0 * VALUES) + v2a("N", VALUES), {"column": "N"}, 0.001),
        ("a.csv", JMA, {"column": "EW"}, 0.01),
        ("a.csv", JMA.replace(",", ";").replace("\nINIT", "\n;;\nINIT"), {"column": "EW"}, 0.01),
        ("a.csv", '"' + JMA.replace(",", '","').replace("\n", '"\n"') + '"', {"column": 2}, 0.01),
        ("a.dat", PAIRS, {"unit": "gal"}, 0.01),
        ("a.txt", "0.02 8\n" + SINGLE, {"unit": "g"}, G),
        ("a.txt", "t n a[g] v[cm/s]\n" + columns(range(8), VALUES, VALUES), {}, G),
        ("a.txt", "t a[g] remark\n" + PAIRS.replace("\n", " ok\n"), {}, G),
        ("a.dat", columns(VALUES, first=0.02), {"unit": "m/s2"}, 1),
        ("a.txt", "8 0.02\n" + PAIRS, {"unit": "g"}, G),
        ("a.txt", SINGLE, {"unit": "cm/s^2", "dt": 0.02}, 0.01),
        ("a.txt", columns(0 * VALUES, VALUES), {"unit": "g", "column": 3}, G),
        ("a.csv", "t,Ax [g]\n" + columns(VALUES, separator=","), {"scale": 0.1}, 0.1 * G),
    ],
)
def test_each_format_gives_acceleration_in_si_from_time_zero(read, name, text, keys, factor):
    table = read(name, text, **keys)
    assert [(s.name, s.unit.name) for s in table.signals] == [("acceleration", "m/s2")]
    assert table.time == pytest.approx(0.02 * np.arange(8))
    assert table.values[:, 0] == pytest.approx(factor * VALUES)


def test_knet_counts_are_scaled_and_lose_their_offset(read):
    pytest.importorskip("obspy")
    table = read("AAA001.NS", knet().replace("\n", "\r"), time_scale=0.2)
    assert table.time == pytest.approx(0.2 * np.arange(8) / 8)
    assert table.values[:, 0] == pytest.approx(0.01 * VALUES)
    with pytest.raises(InputError, match="8 samples, but its header says 16"):
        read("AAA001.NS", knet(duration=2))


def test_knet_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "obspy", None)
    with pytest.raises(InputError, match=r"plantloop\[records\]"):
        read("AAA001.NS", knet())


@pytest.mark.parametrize(
    ("name", "text", "keys", "message"),
    [
        ("a.at2", peer("NPTS= 9, DT= .02 SEC"), {}, "8 samples, but its header says 9"),
        ("a.at2", peer("7 0.02 NPTS, DT"), {}, "8 samples, but its header says 7"),
        ("a.at2", peer("NPTS= 8, DT= 0 SEC"), {}, "no valid step"),
        ("a.at2", "", {}, "is empty"),
        ("a.txt", "160\n" + 20 * SINGLE, {"unit": "g", "dt": 0.02}, "line 1.*number of samples"),
        ("a.txt", "".join(f"{20 * n} 0.5\n" for n in range(200)), {"unit": "g"}, '= "ms"'),
        ("a.txt", rows(np.tile(VALUES, 3), "8.3f", 4), {"unit": "g", "dt": 1}, "along the rows"),
        ("a.at2", peer(""), {}, "do not give NPTS and DT"),
        ("a.at2", NEW.replace("2.0000000E+00", "nan"), {}, "line 5: 'nan' is not a number"),
        ("a.vt2", peer("NPTS= 8, DT= .02", unit="CM/S"), {}, "no unit of acceleration"),
        ("a.at2", NEW, {"unit": "gal"}, "is in g, not in gal"),
        ("a.at2", NEW, {"dt": 0.01}, "step of 0.02 s, not 0.01 s"),
        ("a.smc", smc(length=16), {}, "8 samples, but its header says 16"),
        ("a.smc", smc(rate=1.7e38), {}, "states no sampling rate"),
        ("a.v2a", v2a("E", VALUES[:-1]), {}, "its header says"),
        ("a.csv", JMA, {}, "several channels: NS, EW, UD"),
        ("a.txt", "9 0.02\n" + PAIRS, {"unit": "g"}, "8 samples, but its header says 9"),
        ("a.txt", PAIRS, {}, "does not state its unit"),
        ("a.txt", PAIRS, {"unit": "m/s"}, "no unit of acceleration"),
        ("a.txt", PAIRS, {"unit": "g", "column": 1}, "is the time"),
        ("a.txt", SINGLE, {"unit": "g"}, "does not state its step"),
        ("a.txt", rows(np.tile(VALUES, 3), "8.3f", 2), {"unit": "g"}, "does not state its step"),
    ],
)
def test_bad_records_are_refused_with_the_cause(read, name, text, keys, message):
    with pytest.raises(InputError, match=message):
        read(name, text, **keys)


def test_a_synthetic_motion_follows_its_seed_and_ends_the_run():
    def motion(seed):
        quake = {"table": "synthetic", "scale": 0.5, "motion": {"peak": 0.2, "duration": 4}}
        lone = plantloop.Scenario(step=0.005, stop="q", seed=seed, components={"q": quake})
        return plantloop.run(lone)["q.acceleration"]

    first = motion(1)
    assert (first.index[-1], first.abs().max()) == pytest.approx((4, 0.1 * G))
    assert first.equals(motion(1)) and not first.equals(motion(2))


def test_a_synthetic_motion_peaks_at_the_frequency_of_the_ground():
    values = Motion(duration=600, frequency=4, damping=0.1).columns([0])["acceleration [g]"]
    hertz, power = welch(values, 200, nperseg=2000)
    assert hertz[power.argmax()] == pytest.approx(4, rel=0.06)
