import pytest

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica import ModelicaSource, build
from support.modelica import build_text, write


def refusal(folder, declarations, equations):
    text = f"// é\nmodel A\n  {declarations}\nequation\n  {equations}\nend A;"
    with pytest.raises(InputError) as caught:
        build_text(folder, text, compiler="auto")
    return str(caught.value)


@pytest.mark.parametrize(
    ("declarations", "equations", "line", "cause"),
    [
        ("Real x", "x = 1;", 3, "semicolon"),
        ("Real level;", "level = levl;", 5, "Did you mean 'level'?"),
        ("Reel x;", "x = 1;", 3, "Did you mean 'Real'?"),
        ("Real x, y;", "x = 1;", 2, "1 equations for 2 unknowns"),
        ("Real x[2];", "x = {1, 2, 3};", 5, "dimension mismatch"),
        ("Real x;", "x = true;", 5, "type mismatch"),
        ("Modelica.Units.SI.Lenght x;", "x = 1;", 3, "Did you mean 'Length'?"),
        ("Modelica.Blocks.Continuous.PI c;", "c.u = 1;", 3, "install-msl"),
        ("Buildings.Room r;", "", 3, "MODELICAPATH"),
    ],
)
def test_a_mistake_gets_file_line_and_cause(tmp_path, no_omc, declarations, equations, line, cause):
    message = refusal(tmp_path, declarations, equations)
    assert message.startswith(f"{tmp_path / 'A.mo'}:{line}: ")
    assert cause in message
    assert "OpenModelica" not in message


@pytest.mark.parametrize(
    ("equations", "cause"),
    [
        ("x = delay(u, 1);", "A.mo:5: rumoca cannot put delay()"),
        ("x = der(u);", "der() of an input"),
        ("x = u" + " + u" * 5000 + ";", "1,000 terms"),
        ("x = " + "(" * 5000 + "u" + ")" * 5000 + ";", "100 levels"),
    ],
    ids=["delay", "panic", "long", "deep"],
)
def test_a_limit_of_rumoca_points_to_openmodelica(tmp_path, no_omc, capfd, equations, cause):
    message = refusal(tmp_path, "input Real u; Real x;", equations)
    assert cause in message
    assert "openmodelica.org" in message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("body", ["Real x = ;", "Real x = nothing;", "Real x; equation x = true;"])
def test_an_error_in_another_file_names_that_file(tmp_path, body):
    parts = f"model Spare end Spare;\nmodel Part\n{body}\nend Part;"
    main = write(tmp_path, {"A.mo": "model A Part p; end A;", "parts.mo": parts})
    with pytest.raises(InputError, match=r"parts\.mo:3: "):
        build(ModelicaSource(main, compiler="rumoca"))
