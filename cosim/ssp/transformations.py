"""What a connection or a mapping does to a value: convert its unit, then transform it."""

from dataclasses import dataclass, field, replace
from typing import Any

from plantloop.fmu.description import Unit
from plantloop.fmu.errors import InputError
from plantloop.fmu.units import conversion
from plantloop.ssp.documents import Element, children, is_true, number, required, tag


@dataclass(frozen=True)
class Value:
    """A parameter's value: one item, or an array's items row by row."""

    items: tuple[Any, ...]
    unit: Unit | None = None


@dataclass(frozen=True)
class Transformation:
    convert_units: bool = True
    factor: float = 1.0
    offset: float = 0.0
    mapping: str = ""  # the element's name, if values are looked up in `entries`
    entries: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, owner: Element) -> Transformation:
        """Read the transformation of a Connection or MappingEntry."""
        plain = cls(not is_true(owner.get("suppressUnitConversion")))
        for element in children(owner, "*"):
            name = tag(element)
            if name == "LinearTransformation":
                factor, offset = number(element, "factor", 1), number(element, "offset", 0)
                return replace(plain, factor=factor, offset=offset)
            if name.endswith("MappingTransformation"):
                kind = name.removesuffix("MappingTransformation")
                entries = {
                    item(kind, required(entry, "source")): item(kind, required(entry, "target"))
                    for entry in children(element, "MapEntry")
                }
                return replace(plain, mapping=name, entries=entries)
        return plain

    def linear(
        self, source: Unit | None, target: Unit | None, relative: bool
    ) -> tuple[float, float]:
        """Return the factor and offset of the conversion and the transformation together."""
        scale, shift = conversion(source, target, relative) if self.convert_units else (1.0, 0.0)
        return self.factor * scale, self.factor * shift + self.offset

    def unit_after(self, source: Unit | None, target: Unit | None) -> Unit | None:
        """A connector without a unit passes on that of its source."""
        return target or (source if self.convert_units else None)

    def apply(self, value: Value, target: Unit | None, relative: bool) -> Value:
        factor, offset = self.linear(value.unit, target, relative)
        items = tuple(self.entries.get(each, each) for each in value.items)
        if (factor, offset) != (1, 0):
            if any(isinstance(each, str | bool) for each in items):
                raise InputError(f"{items[0]!r} is no number, so it cannot be scaled.")
            items = tuple(factor * each + offset for each in items)
        return Value(items, self.unit_after(value.unit, target))


def item(kind: str, text: str) -> Any:
    """Read one value of an SSP type such as Real, UInt8 or Enumeration."""
    if kind in ("String", "Enumeration", "Binary"):
        return text
    try:
        if kind == "Boolean":
            return {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()]
        return int(text) if "Int" in kind else float(text)
    except KeyError, ValueError:
        raise InputError(f"{text!r:.60} is not a valid {kind}.") from None
