"""Turn rumoca's refusals into messages that give the file, the line and the cause."""

import difflib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import rumoca

from plantloop.fmu.errors import listing
from plantloop.fmu.modelica.gathering import Piece
from plantloop.fmu.modelica.libraries import STAND_IN
from plantloop.fmu.modelica.modifiers import WRAPPER
from plantloop.fmu.modelica.outline import BRACKETS, read_text, tokens, words
from plantloop.fmu.modelica.source import ModelError

if TYPE_CHECKING:
    from plantloop.fmu.modelica.project import Project

DEEPEST_NESTING = 100
MOST_TERMS = 1000

_PREAMBLE = re.compile(
    rf"^(?:\w+ failed: |{WRAPPER} failed in \w+: |{WRAPPER} could not be compiled: "
    r"|Target rendering error: |(?:Project|Construct) checked FMI component[^:]*: |FMI C profile: "
    r"|invalid Solve IR contract: |canonical DAE construction rejected an invalid operation: )+"
)
_PLACE = re.compile(r" ?\[([^\[\]]+?\.mo):(\d+):\d+\]")
_UNRESOLVED = re.compile(
    r"(?:unresolved [\w ]+|base class[\w ]* not found|class not found)[^'`]*['`]([^'`]+)['`]"
)
_BALANCE = re.compile(r"unbalanced model: (\d+) equations, (\d+) unknowns")
_MISTAKES = re.compile(
    "mismatch|array dimensions|component dimension|declared final|[Dd]uplicate|out of bounds"
    "|unknown modifier|invalid unit|no variables"
)
_REWORDINGS = {
    r"(?s).*'external_functions'.*": "rumoca cannot call external functions, as library tables do.",
    r"(?s).*'residual_equations'.*": "rumoca cannot put one of its algebraic loops into an FMU.",
    r'(?s).*"derivative target".*': "rumoca cannot take der() of an input or a parameter.",
    r"unresolved component dimension for (\S+): (.*)": r"the size \2 of \1 has no value. Set it.",
    r"(no variables or equations to simulate).*": r"\1.",
    r"the C profile cannot": "rumoca's FMUs cannot",
    r"expression shape mismatch": "size mismatch: a value has the wrong number of elements",
}
_BUILT_IN = "Real Integer Boolean String time der pre sin cos tan tanh exp log sqrt abs min max"


def check_syntax(path: Path) -> None:
    """Raise the first syntax error of a file."""
    text = read_text(path)
    check_nesting(Piece("", path, text))
    if error := syntax_error(text, path):
        raise error


def check_nesting(piece: Piece) -> None:
    """Refuse an expression so deep that it would overflow rumoca's stack."""
    levels = [(0, 0)]  # in each open bracket: the terms so far, and the factors of the last one
    for token, position in tokens(piece.text):
        terms, factors = levels[-1]
        if token in ("(", "[", "{"):
            levels.append((0, 0))
        elif token in BRACKETS:
            levels[1:] = levels[1:-1]
        elif token in (",", ";"):
            levels[-1] = (0, 0)
        elif token in ("+", "-", "or", "if", "elseif"):
            levels[-1] = (terms + 1, 0)
        elif token in ("*", "/", "and"):
            levels[-1] = (terms, factors + 1)
        else:
            continue
        if len(levels) > DEEPEST_NESTING + 1 or sum(map(sum, levels)) > MOST_TERMS:
            raise ModelError(
                f"{piece.path}:{_line_at(piece.text, position)}: rumoca takes expressions of up to "
                f"{MOST_TERMS:,} terms and {DEEPEST_NESTING} levels of brackets. Use sum(), "
                "or give parts of the expression names of their own."
            )


def syntax_error(text: str, path: Path) -> ModelError | None:
    """Return the first syntax error of a text."""
    for finding in rumoca.validate_source(text, filename="model.mo"):
        if finding.rule == "syntax-error":
            # The finding's own line is always 1; its drawing of the source has the true one.
            report = re.sub(r"\x1b\[[0-9;]*m", "", finding.message)
            line = re.search(r"\[model\.mo:(\d+):", report)
            cause = re.search(r"[×x] (.*?)\n\s*(?:╭|,-)", report, re.DOTALL)
            expected = re.search(r"help: (expected .*?)(?:\n\n|\Z)", report, re.DOTALL)
            said = [re.sub(r"\s+[│|]?\s*", " ", m[1]).strip() for m in (cause, expected) if m]
            if said[1:] and " ;," in said[1]:  # a long list, of which this is the likely one
                said[1] = "is a semicolon missing here or on the line before?"
            message = f"syntax error: {'; '.join(said) or report}".replace("parse error: ", "")
            return _at(path, int(line[1]) if line else None, message, mistake=True)
    return None


def explain(
    report: str,
    project: Project,
    modifiers: Mapping[str, str],
    files: Mapping[str, Path],
    broken: Mapping[str, ModelError],
) -> ModelError:
    """Reword a report. `files` maps copies to originals; `broken` has the classes left out."""
    cause = _PREAMBLE.sub("", report.partition("\nRelated failures")[0])
    model = project.contents.model
    for pattern, wording in _REWORDINGS.items():
        cause = re.sub(pattern, wording, cause)
    if _UNRESOLVED.search(cause):
        # A component of an unknown type leaves every use of it unresolved too.
        name = min(_UNRESOLVED.finditer(report), key=lambda found: "component" in found[0])[1]
        for full, error in broken.items():
            if full.rpartition(".")[2] in name.split("."):
                return error
        return _unknown_name(name, project)
    if balance := _BALANCE.search(cause):
        equations, unknowns = map(int, balance.groups())
        fix = "Add equations, or declare inputs." if equations < unknowns else "Remove equations."
        cause = f"{model.name} has {equations} equations for {unknowns} unknowns. {fix}"
    places = [(files[path], int(line)) for path, line in _PLACE.findall(cause) if path in files]
    path, line = places[0] if places else _place_of_class(project)
    cause = _PLACE.split(cause)[0].replace(WRAPPER, model.name)
    for copy, original in files.items():
        cause = cause.replace(copy, str(original))
    if modifiers:
        cause += f" (with {listing(f'{name} = {text[:40]}' for name, text in modifiers.items())})"
    return _at(path, line, cause, mistake=bool(balance or _MISTAKES.search(cause)))


def explain_generation(
    report: str, project: Project, modifiers: Mapping[str, str], files: Mapping[str, Path]
) -> ModelError:
    """Reword a failure to generate C for a model that rumoca has accepted."""
    if "runtime_events" in report:
        for name in ("delay", "terminal"):
            for path, line in _mentions(f"{name}(", project):
                return _at(path, line, f"rumoca cannot put {name}() into an FMU.")
    if report.endswith("Construct checked FMI component"):
        report = (
            "rumoca cannot turn these equations into an FMU. Check that each unknown "
            "has an equation of its own, and that no input has to be differentiated."
        )
    return explain(report, project, modifiers, files, {})


def _unknown_name(name: str, project: Project) -> ModelError:
    gathered = project.contents.gathered
    first, last = name.partition(".")[0], name.rpartition(".")[2]
    path, line = next(
        (place for text in (name, last, first) for place in _mentions(text, project)),
        _place_of_class(project),
    )
    known = set(_BUILT_IN.split()).union(*(words(p.text) for p in gathered.pieces.values()))
    nearest = difflib.get_close_matches(last, known - {last}, n=1, cutoff=0.65)
    standard = gathered.pieces.get("Modelica")
    if first in gathered.rivals and first not in gathered.pieces:
        rivals = listing(file.name for file in gathered.rivals[first])
        fix = f"It is defined in {rivals}: rename the right one to {first}.mo."
    elif "SIunits" in name.split("."):
        fix = "Since version 4 of the standard library, it is Modelica.Units.SI."
    elif standard and standard.path.parent == STAND_IN and f"package {first}" in standard.text:
        nearest = difflib.get_close_matches(last, words(standard.text), n=1, cutoff=0.8)
        fix = f"Did you mean {nearest[0]!r}? Otherwise it" if nearest else "It"
        fix += " needs the Modelica Standard Library: run `plantloop install-msl`."
    elif nearest:
        fix = f"Did you mean {nearest[0]!r}?"
    else:
        fix = "Declare it, or name its library with --library or in MODELICAPATH."
    return _at(path, line, f"{name!r} is not defined. {fix}", mistake=True)


def _mentions(text: str, project: Project) -> Iterator[tuple[Path, int]]:
    """Yield the places where a run of tokens stands, those in the model's own class first."""
    wanted = [token for token, _ in tokens(text)]
    home, model = _home(project), project.contents.model
    spans = [(home, model.start, model.end)]
    spans += [(piece, 0, len(piece.text)) for piece in project.contents.gathered.pieces.values()]
    for piece, start, end in spans:
        if wanted[0] not in piece.text:
            continue
        scanned = list(tokens(piece.text[start:end]))
        plain = [token for token, _ in scanned]
        for index, (token, position) in enumerate(scanned):
            if token == wanted[0] and plain[index : index + len(wanted)] == wanted:
                yield piece.path, _line_at(piece.text, start + position)


def _home(project: Project) -> Piece:
    """Return the piece that defines the model."""
    pieces, name = project.contents.gathered.pieces, project.contents.model.name
    main = next(iter(pieces.values()))
    while main.path.name == "package.mo" and name:
        if name in pieces:
            return pieces[name]
        name = name.rpartition(".")[0]
    return main


def _place_of_class(project: Project) -> tuple[Path, int]:
    home, start = _home(project), project.contents.model.start
    _, position = next(tokens(home.text[start:]), ("", 0))
    return home.path, _line_at(home.text, start + position)


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _at(path: Path, line: int | None, cause: str, mistake: bool = False) -> ModelError:
    if line is None:
        return ModelError(f"{path}: {cause}", mistake)
    source = "".join(read_text(path).split("\n")[line - 1 : line]).strip()
    message = f"{path}:{line}: {cause}\n    {source[:120]}".rstrip()
    return ModelError(re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "?", message), mistake)
