"""What tells one Modelica model from another. Weight files keep it, so it must never change."""

from plantloop.fmu.modelica.libraries import STANDARD_PACKAGES
from plantloop.fmu.modelica.outline import tokens
from plantloop.fmu.modelica.project import Project
from plantloop.fmu.modelica.source import ModelicaSource
from plantloop.fmu.storage import digest, file_digest


def identity(source: ModelicaSource) -> str:
    """Digest a model's own text and resources.

    Paths, layout, comments, the compiler and the standard library play no part.
    """
    contents = Project(source).contents
    parts = [contents.model.name]
    for name, piece in sorted(contents.gathered.pieces.items()):
        if name.partition(".")[0] not in STANDARD_PACKAGES:
            parts += [name, " ".join(token for token, _ in tokens(piece.text))]
    resources = sorted(contents.gathered.resources.items())
    own = [(n, file) for n, file in resources if n.partition("/")[0] not in STANDARD_PACKAGES]
    return digest(*parts, *(name + file_digest(file) for name, file in own))
