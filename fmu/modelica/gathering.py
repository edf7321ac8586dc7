"""Gather the files that a model may use, so that no other file can disturb or slow its build.

A class is taken when a file already taken mentions its name. That errs on the safe side.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from plantloop.fmu.errors import InputError
from plantloop.fmu.modelica.libraries import defined, members, offered, stored_name
from plantloop.fmu.modelica.outline import outline, read_text, words

_URI = '"modelica://'


@dataclass(frozen=True)
class Piece:
    """A file, or one top-level class of it, with every line where it is in the file."""

    name: str  # of its class, in full
    path: Path
    text: str


class Gathering:
    """The pieces that the class `name` in or below the file `main` may use.

    Attributes
    ----------
    pieces
        By the full name of their class; the piece of `main` is first.
    resources
        The data and C files that they name, by package and path within it.
    consulted
        Every file and package folder on which the outcome depends.
    rivals
        Names that were left out because several files beside `main` define them.
    """

    def __init__(self, main: Path, name: str, places: Sequence[Path]) -> None:
        self.pieces: dict[str, Piece] = {}
        self.consulted = {main}
        self.rivals: dict[str, list[Path]] = {}
        self._words: set[str] = set()
        self._waiting: defaultdict[str, dict[str, Path]] = defaultdict(dict)
        self._due: list[tuple[str, Path]] = []

        text = read_text(main)
        found = outline(text)
        prefix = f"{found.within}." if found.within else ""
        self._own = [prefix + short for short in found.outermost] or [name]
        self._take(Piece(self._own[0], main, text))
        root = top_file(main)
        for top, file in self._top_level(root, places).items():
            self._offer(top, file)
        self._mention(set(name.split(".")))
        while self._due:
            self._read(*self._due.pop())
        self._enclose(found.within, main)
        self.resources = dict(self._resources())
        self.consulted.update(self.resources.values())

    def _top_level(self, root: Path, places: Sequence[Path]) -> dict[str, Path]:
        """Map top-level names to files: the model's own, those beside it, then libraries."""
        beside = members(home_folder(root))
        self.consulted.update(beside)
        elsewhere = defaultdict(list)
        for file in beside:
            with suppress(InputError):  # an unreadable neighbour is not this model's concern
                for name, _ in defined(file) if file.name != "package.mo" else ():
                    elsewhere[name].append(file)
        self.rivals = {name: files for name, files in elsewhere.items() if len(files) > 1}
        ranked = [
            *defined(root),
            *((stored_name(file), file) for file in beside),
            *(pair for place in places for pair in offered(place)),
            *((name, files[0]) for name, files in elsewhere.items() if len(files) == 1),
        ]
        return dict(reversed(ranked))

    def _offer(self, name: str, file: Path) -> None:
        short = name.rpartition(".")[2]
        if short in self._words:
            self._due.append((name, file))
        else:
            self._waiting[short][name] = file

    def _mention(self, names: set[str]) -> None:
        self._words |= names
        for name in names & self._waiting.keys():
            self._due += self._waiting.pop(name).items()

    def _read(self, name: str, file: Path) -> None:
        if name in self._own:
            return
        text = read_text(file)
        self.consulted.add(file)
        if "." not in name and file.name != "package.mo":
            # The file's other classes may be old copies of those in use.
            if not (found := outline(text).outermost.get(name)):
                return
            text = "\n" * text.count("\n", 0, found.start) + text[found.start : found.end]
        self._take(Piece(name, file, text))

    def _take(self, piece: Piece) -> None:
        self.pieces[piece.name] = piece
        self._mention(words(piece.text))
        if piece.path.name == "package.mo":
            self.consulted.add(piece.path.parent)
            for member in members(piece.path.parent):
                self._offer(f"{piece.name}.{stored_name(member)}", member)

    def _enclose(self, within: str, main: Path) -> None:
        """Give empty packages to a file that was copied out of its own."""
        while within and within not in self.pieces:
            outer, _, short = within.rpartition(".")
            text = f"within {outer}; package {short} end {short};"
            self.pieces[within] = Piece(within, main, text)
            within = outer

    def _resources(self) -> Iterator[tuple[str, Path]]:
        links = {word[len(_URI) : -1] for word in self._words if word.startswith(_URI)}
        if "external" in self._words:
            tops = [name for name in self.pieces if "." not in name]
            links |= {f"{top}/Resources/{kind}" for top in tops for kind in ("Include", "Library")}
        for link in sorted(links):
            package, _, relative = link.partition("/")
            if not relative.strip("/") or ".." in relative or package not in self.pieces:
                continue
            folder = self.pieces[package].path.parent
            target = folder / relative.lstrip("/")
            self.consulted.add(target)
            for file in filter(Path.is_file, [target, *sorted(target.rglob("*"))]):
                yield f"{package.replace('.', '/')}/{file.relative_to(folder).as_posix()}", file


def top_file(main: Path) -> Path:
    """Return the `package.mo` of the outermost package around a file, or the file itself."""
    top = main
    while (outer := home_folder(top) / "package.mo") != top and outer.is_file():
        if not outline(read_text(top)).within:
            break
        top = outer
    return top


def home_folder(file: Path) -> Path:
    """Return the folder in which the class of a file has its neighbours."""
    return file.parent.parent if file.name == "package.mo" else file.parent
