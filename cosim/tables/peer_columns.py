"""The force-displacement files of the PEER Structural Performance Database."""

import re

from plantloop.tables.layout import Layout

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
# The test's name, the number of points, then displacement, force and perhaps the axial load.
_HEAD = re.compile(
    rf"[^\t\n]*[^\s][ \t]*\n *(?P<count>[1-9]\d{{1,8}})[ \t]*\n"
    rf"\s*{_NUMBER}[ \t]+{_NUMBER}(?P<axial>[ \t]+{_NUMBER})?[ \t]*\n"
)
_HEAD_CHARACTERS = 1000


def peer_layout(text: str) -> tuple[Layout, int] | None:
    """Return the layout and the stated number of points, if the text has this form."""
    if not (head := _HEAD.match(text[:_HEAD_CHARACTERS])):
        return None
    names = ["displacement", "force", "axial"][: 3 if head["axial"] else 2]
    return Layout(names, [], 2, len(names), 1.0), int(head["count"])
