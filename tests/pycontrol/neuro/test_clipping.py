import plantloop
from support.loops import scenario, table


def test_the_device_is_on_only_while_it_falls_short_in_the_desired_direction():
    desired, measured = [2, 1, -2, -1, 2, -2, 1, 1], [1, 2, -1, -2, -1, 1, 1, 0]
    components = {
        "f": table(range(8), "hold", desired=desired, measured=measured),
        "clip": {"use": "clip", "desired": "f.desired", "measured": "f.measured", "high": 3},
    }
    loop = scenario(components, step=1, stop=7).override({"clip.low": 1})
    assert plantloop.run(loop)["clip.output"].tolist() == [3, 1, 3, 1, 1, 1, 1, 1]
