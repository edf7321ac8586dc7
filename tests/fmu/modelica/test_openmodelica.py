import math

import fmpy
import pytest

from plantloop.fmu.errors import InputError
from support.modelica import build_text, simulate

DELAYED = """
model A "a \\"); system(\\"x"
  parameter Integer n = 1;
  parameter Real k = 1;
  parameter Real w[n] = fill(k, n);
  output Real y = sum(w)*delay(time, 0.25);
  output Modelica.Units.SI.Length x(start=1, fixed=true);
equation
  der(x) = -x;
end A;
"""


def test_it_takes_over_from_rumoca(tmp_path, omc):
    built = build_text(tmp_path / "my módels", DELAYED, "auto", parameters={"n": 3, "k": 2.0})
    assert (built.compiler, built.fmi, built.remaining) == ("omc", 2, {"k": 2.0})
    assert "FMI 2 only" in built.note
    assert fmpy.read_model_description(str(built.fmu)).modelName == "A"
    final = simulate(built)[-1]
    assert (final["y"], final["x"]) == pytest.approx((6 * 0.75, 1 / math.e), rel=1e-4)


def test_its_errors_name_the_users_file(tmp_path, omc):
    with pytest.raises(InputError) as caught:
        build_text(tmp_path, "model A\n Real x = nothing;\nend A;", "omc")
    assert str(caught.value).startswith(f"{tmp_path / 'A.mo'}:2: Variable nothing not found")


def test_its_absence_says_how_to_get_it(tmp_path, no_omc):
    with pytest.raises(InputError, match=r"openmodelica\.org"):
        build_text(tmp_path, DELAYED, "omc")
