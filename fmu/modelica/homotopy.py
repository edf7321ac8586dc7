"""Replace `homotopy(actual, simplified)` by `(actual)`, as the Modelica specification allows.

rumoca's FMUs cannot run the continuation, and the standard library's limiters and PID use it.
"""

import re
from collections.abc import Iterator, Sequence

from plantloop.fmu.modelica.outline import BRACKETS, tokens


def without_homotopy(text: str) -> str:
    """Blank out all but the actual expression of each call, so that lines keep their numbers."""
    if "homotopy" not in text:
        return text
    scanned = list(tokens(text))
    words, positions = [word for word, _ in scanned], [position for _, position in scanned]
    for index in range(1, len(words) - 1):
        if words[index : index + 2] == ["homotopy", "("] and words[index - 1] != ".":
            for first, last in _needless(words, index):
                start, end = positions[first], positions[last]
                text = text[:start] + re.sub(".", " ", text[start:end]) + text[end:]
    return text


def _needless(words: Sequence[str], call: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges of a call's tokens that are not its brackets or its actual expression."""
    depth, comma = 0, None
    for index in range(call + 1, len(words)):
        depth += BRACKETS.get(words[index], 0)
        if depth == 1 and words[index] == ",":
            comma = index
        elif depth == 0:
            break
    if comma is None:
        return
    swapped = words[comma + 1 : comma + 3] == ["actual", "="]
    named = words[call + 2 : call + 4] == ["actual", "="]
    yield call, call + 1
    yield call + 2, comma + 3 if swapped else call + 2 + 2 * named
    if not swapped:
        yield comma, index
