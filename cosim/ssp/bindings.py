"""Parameter bindings: sets of values, with their prefixes and mappings."""

from collections.abc import Iterator
from dataclasses import dataclass

from plantloop.faults import blaming
from plantloop.fmu.errors import InputError
from plantloop.ssp.documents import Document, Element, Place, children, required, tag
from plantloop.ssp.transformations import Transformation, Value, item

_NOT_VALUES = ("Dimension", "Annotations", "MetaData", "Signature")


@dataclass(frozen=True)
class Binding:
    """A value for whatever has this name, relative to the element that binds it."""

    name: str
    value: Value
    transformation: Transformation


def read_bindings(owner: Element, document: Document, source: Place | None) -> Iterator[Binding]:
    """Yield an element's bindings, weakest first. `source` is the component's file, if any."""
    for binding in children(owner, "ParameterBindings", "ParameterBinding"):
        inline = next(children(binding, "ParameterValues", "ParameterSet"), None)
        parameters = _content(binding, inline, "ParameterSet", document, source)
        if parameters is None:
            continue
        prefix = binding.get("prefix", "")
        with blaming(parameters.place.label):
            values = {prefix + name: value for name, value in _values(parameters, document)}
        holder = next(children(binding, "ParameterMapping"), None)
        if holder is None:
            yield from (Binding(name, value, Transformation()) for name, value in values.items())
            continue
        inline = next(children(holder, "ParameterMapping"), None)
        if mapping := _content(holder, inline, "ParameterMapping", document, source):
            with blaming(mapping.place.label):
                mapped = _mapped(values, mapping.root)
            yield from mapped


def _content(
    holder: Element, inline: Element | None, root_tag: str, document: Document, source: Place | None
) -> Document | None:
    media_type = holder.get("type", "application/x-ssp-parameter")
    if not media_type.startswith("application/x-ssp-parameter"):
        raise InputError(f"Parameters of type {media_type!r} cannot be read. Give them as SSV.")
    if not (uri := holder.get("source")):
        return None if inline is None else Document(document.place, inline)
    base = document.place
    if holder.get("sourceBase") == "component" and source:
        base = source if source.path.suffix.lower() == ".ssd" else Place.top(source.path)
    return Document.read(base.find(uri), root_tag)


def _values(parameters: Document, enclosing: Document) -> Iterator[tuple[str, Value]]:
    for parameter in children(parameters.root, "Parameters", "Parameter"):
        name = required(parameter, "name")
        with blaming(f"Parameter {name!r}"):
            typed = [e for e in children(parameter, "*") if tag(e) not in _NOT_VALUES]
            if not typed:
                raise InputError("It has no value.")
            kind = tag(typed[0])
            texts = [required(each, "value") for each in children(typed[0], "Value")]
            if not texts:
                text = required(typed[0], "value")
                texts = [text] if kind in ("String", "Enumeration", "Binary") else text.split()
            unit = parameters.unit(typed[0].get("unit"))
            if unit and unit.exponents is None:  # an inline set may lean on the description's units
                unit = enclosing.unit(unit.name)
            yield name, Value(tuple(item(kind, text) for text in texts), unit)


def _mapped(values: dict[str, Value], mapping: Element) -> list[Binding]:
    bindings: dict[str, Binding] = {}
    for entry in children(mapping, "MappingEntry"):
        source, target = required(entry, "source"), required(entry, "target")
        if source not in values:
            continue
        if target in bindings:
            raise InputError(f"Two entries map a value to {target!r}. Remove one.")
        bindings[target] = Binding(target, values[source], Transformation.of(entry))
    return list(bindings.values())
