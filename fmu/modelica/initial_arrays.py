"""Rewrite initial equations such as `x = zeros(n)`, for which rumoca generates no C.

It does once the right side has a factor that is 1, made of a parameter and of any loop's index.
"""

from collections.abc import Iterator

from plantloop.fmu.modelica.outline import BRACKETS, tokens

SYMPTOM = "settled algebraic refresh"
FACTOR = "plantloop_one_"
_ARRAY_MAKERS = {"{", "[", "zeros", "ones", "fill", "linspace", "identity"}
_NOT_REAL = {"true", "false", "pre"}
_SECTIONS = {"equation", "algorithm", "initial", "public", "protected", "annotation"}


def with_unit_factors(text: str) -> str:
    """Insert the factors and their declarations, keeping all on their lines."""
    scanned = [*tokens(text), (";", len(text))]
    words = [word for word, _ in scanned]
    insertions = []
    for index, (word, position) in enumerate(scanned):
        if word == "initial" and words[index + 1] == "equation":
            one = f"{FACTOR}{position}"
            insertions.append((position, f"protected parameter Real {one} = 1; "))
            for first, last, indices in _right_sides(words, index + 2):
                factor = " + ".join([one, *(f"({one} - 1)*{name}" for name in indices)])
                insertions += [(scanned[first][1], "("), (scanned[last][1], f")*({factor}) ")]
    for position, addition in sorted(insertions, reverse=True):
        text = text[:position] + addition + text[position:]
    return text


def _right_sides(words: list[str], start: int) -> Iterator[tuple[int, int, list[str]]]:
    """Yield where each right side in a loop or of an array begins and is over, and the indices."""
    depth, first, equals = 0, start, None
    loops: list[str] = []
    for index in range(start, len(words) - 1):
        word = words[index]
        depth += BRACKETS.get(word, 0)
        closes_class = word == "end" and words[index + 1] not in ("for", "if", "when")
        if depth:
            continue
        if index == first and (word in _SECTIONS or closes_class):
            return
        if word == "for":
            loops = loops[:-1] if words[index - 1] == "end" else [*loops, words[index + 1]]
        elif word == "=" and not {words[index - 1], words[index + 1]} & {"=", "<", ">"}:
            equals = index
        elif equals and (word in (";", "annotation") or word.startswith('"')):
            is_array = loops or not _ARRAY_MAKERS.isdisjoint(words[equals:index])
            if is_array and _NOT_REAL.isdisjoint(words[first:index]):
                yield equals + 1, index, loops
            equals = None
        if word == ";":
            first = index + 1
