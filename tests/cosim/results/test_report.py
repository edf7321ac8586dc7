import base64
import json
import os
import shutil
import subprocess

import lxml.html
import numpy as np
import pytest

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.results.info import ComponentInfo, LinearLoop, LoopCut, RunInfo
from plantloop.signals import Signal
from support.recordings import recorded, recording

MARKUP = "</script><b>$x$</b>\"'{{7*7}}%{y}&amp;"
PARSER = lxml.html.HTMLParser(huge_tree=True, encoding="utf-8")


def page_of(result, folder):
    result.report(folder / "rapport été.html")
    return lxml.html.fromstring((folder / "rapport été.html").read_bytes(), parser=PARSER)


def text(page, path):
    return " ".join(" ".join(page.xpath(f"{path}//text()")).split())


def full_result(word, poles=(0.5, 0)):
    frequency, poles = np.logspace(-1, 1, 9), np.array(poles, complex)
    cut = LoopCut(word, frequency, 1 / (1j * frequency), 10, 0, 90, 1)
    info = RunInfo(
        word,
        scenario=f"# {word}",
        components=[ComponentInfo(word, "FMU", word, 0.1, {word: word})],
        connections=[(f"{word}.y", f"{word}.{word}")],
        files={word: "ab" * 32},
        notes=[word],
        failure=word,
        loop=LinearLoop(0.1, poles, poles, [cut], [word]),
    )
    signals = [Signal(word, unit=Unit(word), description=word), Signal("mode", "text"), "y"]
    made = recording(signals, {word: "max(y)", "never": "settling_time(time)"})
    made.texts.append(word)
    made.append(np.array([[0, 1, 0, 2], [1, np.inf, 0, 3.25]]))
    return made.finish(info)


def test_it_holds_every_part_and_loads_nothing(tmp_path):
    page = page_of(full_result("tank"), tmp_path)
    assert text(page, "//dl") == "tank 3.25 max(y) never undefined settling_time(time)"
    assert "The run failed" in text(page, "//*[@role='alert']")
    assert "is stable" in text(page, "//*[@id='loop']/p")
    assert text(page, "//*[@id='loop']//tbody") == "tank 10 (+20.0 dB) no limit 90 1"
    assert "ab" * 32 in text(page, "//*[@id='repeat']")
    assert f"numpy {np.__version__}" in text(page, "//footer")
    assert len(page.xpath("//figure")) == 6
    assert page.xpath("//@src | //@href") == ["data:,"]
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("pole", "verdict"), [(1 - 1e-13, "marginally stable"), (1.01, "unstable")]
)
def test_the_verdict_on_the_poles(tmp_path, pole, verdict):
    assert text(page_of(full_result("a", [pole]), tmp_path), "//*[@data-verdict]") == verdict


@pytest.mark.parametrize("rows", [0, 1])
def test_a_run_that_failed_at_once_has_a_report(tmp_path, rows):
    result = recorded([0] * rows, {"y": [1] * rows}, info=RunInfo("a", failure="It broke."))
    page = page_of(result, tmp_path)
    assert "It broke." in text(page, "//main")
    assert len(page.xpath("//figure")) == rows


def test_a_million_rows_make_a_small_page_with_their_peaks(tmp_path):
    y = np.zeros(1_000_000)
    y[[123_457, 999_998]] = 5, -7
    page = page_of(recorded(np.arange(len(y)), {"y": y}, keep=False), tmp_path)
    (trace,) = json.loads(page.xpath("//figure/script")[0].text)["data"]
    time, values = (np.frombuffer(base64.b64decode(trace[axis]["bdata"])) for axis in "xy")
    assert len(time) <= 12_000
    assert dict(zip(time[values != 0], values[values != 0], strict=True)) == {
        123_457: 5,
        999_998: -7,
    }


def test_a_bad_place_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        full_result("a").report(tmp_path)


def test_markup_in_names_stays_text(tmp_path):
    plain, marked = (page_of(full_result(word), tmp_path) for word in ("tank", MARKUP))
    assert [each.tag for each in marked.iter()] == [each.tag for each in plain.iter()]
    assert text(marked, "//h1") == MARKUP


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_draws_the_plots_with_names_as_text(tmp_path):
    full_result(MARKUP).report(tmp_path / "page.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --window-size=1200,4000 --virtual-time-budget=5000"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    profile, address = f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()
    drawn = subprocess.check_output(["chromium", *flags.split(), profile, address], timeout=120)
    page = lxml.html.fromstring(drawn, parser=PARSER)
    assert len(page.xpath("//*[contains(@class, 'js-plotly-plot')]")) == 6
    assert page.xpath("//*[@class='legendtext']")[0].text_content() == MARKUP
    assert not page.xpath("//main//b")
