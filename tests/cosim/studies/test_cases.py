import numpy as np
import pytest
import scipy.stats

from plantloop import InputError, load
from plantloop.studies.cases import cases_of


@pytest.fixture
def cases(project):
    return lambda *arguments, **keys: list(cases_of(load("decay.toml"), *arguments, **keys))


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("1, 2.5,.5", [1, 2.5, 0.5]),
        ("0:3", [0, 1, 2, 3]),
        ("0.1:0.1:0.3", [0.1, 0.2, 0.3]),
        ("3:-1:1", [3, 2, 1]),
        ("linspace(0, 1, 3)", [0, 0.5, 1]),
        ("geomspace(0.1,10,3)", [0.1, 1, 10]),
        ("[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("true,false", [True, False]),
        ("*.toml", ["decay.toml", "loop.toml"]),
        (range(0, 5, 2), [0, 2, 4]),
        (np.array([1.5, 2]), [1.5, 2]),
    ],
)
def test_values(cases, given, values):
    assert [case["v"] for case in cases({"v": given})] == values


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("3:1", "empty"),
        ("0:0:1", "empty"),
        ("linspace(0,1,0)", "empty"),
        ("", "no value"),
        ([], "no value"),
        ("1,,2", "empty item"),
        ("0.5:2.5", "needs a step"),
        ("0:1:", "no range"),
        ("linspce(0,1,5)", "Did you mean 'linspace'"),
        ("normal(0,1)", "--samples"),
        ("*.nothing", "No file matches"),
        (3, "as a list"),
    ],
)
def test_bad_values_are_refused(cases, given, cause):
    with pytest.raises(InputError, match=f"Cannot vary 'v'.*{cause}"):
        cases({"v": given})


def test_the_last_name_changes_fastest(cases):
    found = cases({"b": "1,2"}, [{"a": 7}, {"a": 8}])
    assert [tuple(case.values()) for case in found] == [(7, 1), (7, 2), (8, 1), (8, 2)]


def test_a_huge_grid_is_refused_with_its_count(cases):
    with pytest.raises(InputError, match="1,000,000,000 cases"):
        cases(dict.fromkeys("abc", "1:1000"))


@pytest.mark.parametrize("sampler", ["sobol", "lhs"])
def test_samples_fill_every_stratum(cases, sampler):
    vary = {"a": "2:4", "b": "loguniform(1,100)", "c": "normal(5,2)", "d": scipy.stats.expon()}
    laws = [scipy.stats.uniform(2, 2), scipy.stats.loguniform(1, 100), scipy.stats.norm(5, 2)]
    found = cases(vary, samples=32, sampler=sampler)
    assert found == cases(vary, samples=32, sampler=sampler)
    for name, law in zip(vary, [*laws, vary["d"]], strict=True):
        strata = np.floor(32 * law.cdf([case[name] for case in found]))
        assert sorted(strata) == list(range(32))


def test_a_table_as_a_spreadsheet_saves_it(cases, project):
    text = "plant.k[2];seed;plant\r\n1,5;1;Lag.fmu\r\n2,25;2;Lag.fmu\r\n"
    (project / "cases.csv").write_text(text, encoding="utf-8-sig")
    first, second = cases({}, "cases.csv")
    assert first == {"plant.k[2]": 1.5, "seed": 1, "plant": "Lag.fmu"}
    assert type(second["seed"]) is int


def test_a_missing_file_is_found_at_once(cases):
    with pytest.raises(InputError, match=r"no file Lga\.fmu"):
        cases({"plant": "Lag.fmu,Lga.fmu,Lag.fmu,Lag.fmu"})
