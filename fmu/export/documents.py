"""The XML of an exported controller: its model description and its build description."""

import re
from collections.abc import Iterable, Sequence

from lxml import etree

from plantloop.fmu.description import Variable
from plantloop.fmu.export.controller import GENERATION_TOOL, SampledLaw, printable
from plantloop.fmu.units import BASE_UNITS, parse_unit

Element = etree._Element

SOURCE_FILE = "controller.c"

_FMI2_TYPES = {"Float64": "Real", "Int32": "Integer", "Boolean": "Boolean"}
_PART = r"[A-Za-z_][A-Za-z0-9_]*(\[[0-9]+(,[0-9]+)*\])?"
_STRUCTURED = re.compile(rf"{_PART}(\.{_PART})*")


def model_description(
    law: SampledLaw, variables: Sequence[Variable], fmi: int, token: str
) -> bytes:
    """Return modelDescription.xml."""
    structured = all(_STRUCTURED.fullmatch(variable.name) for variable in variables)
    root = etree.Element(
        "fmiModelDescription",
        {
            "fmiVersion": f"{fmi}.0",
            "modelName": printable(law.name),
            "instantiationToken" if fmi == 3 else "guid": token,
            "description": f"A controller that samples its inputs every {law.period:g} s",
            "generationTool": GENERATION_TOOL,
            "variableNamingConvention": "structured" if structured else "flat",
        },
    )
    root.append(_interface(law, fmi))
    if units := _unit_definitions(variables):
        etree.SubElement(root, "UnitDefinitions").extend(units)
    etree.SubElement(etree.SubElement(root, "LogCategories"), "Category", name="logStatusError")
    etree.SubElement(root, "DefaultExperiment", stepSize=repr(law.period))
    etree.SubElement(root, "ModelVariables").extend(_variable(each, fmi) for each in variables)
    root.append(_structure(law, variables, fmi))
    return _text(root)


def build_description(law: SampledLaw) -> bytes:
    """Return sources/buildDescription.xml."""
    root = etree.Element("fmiBuildDescription", fmiVersion="3.0")
    configuration = etree.SubElement(root, "BuildConfiguration", modelIdentifier=law.identifier)
    files = etree.SubElement(configuration, "SourceFileSet", language="C99")
    etree.SubElement(files, "SourceFile", name=SOURCE_FILE)
    return _text(root)


def _interface(law: SampledLaw, fmi: int) -> Element:
    state = "FMUState" if fmi == 3 else "FMUstate"
    abilities = ["HandleVariableCommunicationStepSize", f"GetAndSet{state}", f"Serialize{state}"]
    element = etree.Element("CoSimulation", modelIdentifier=law.identifier)
    for ability in abilities:
        element.set(f"can{ability}", "true")
    if fmi == 3:
        element.set("fixedInternalStepSize", repr(law.period))
    else:
        element.set("canNotUseMemoryManagementFunctions", "true")
        etree.SubElement(etree.SubElement(element, "SourceFiles"), "File", name=SOURCE_FILE)
    return element


def _unit_definitions(variables: Iterable[Variable]) -> list[Element]:
    definitions = []
    for name, given in {v.unit.name: v.unit for v in variables if v.unit}.items():
        definitions.append(etree.Element("Unit", name=printable(name)))
        unit = parse_unit(name) if given.exponents is None else given
        if unit.exponents is not None:
            powers = {base: str(n) for base, n in zip(BASE_UNITS, unit.exponents, strict=True) if n}
            scale = {"factor": repr(unit.factor), "offset": repr(unit.offset)}
            etree.SubElement(definitions[-1], "BaseUnit", powers | scale)
    return definitions


def _variable(variable: Variable, fmi: int) -> Element:
    element = etree.Element(
        variable.type if fmi == 3 else "ScalarVariable",
        name=variable.name,
        valueReference=str(variable.reference),
        causality=variable.causality,
        variability=variable.variability,
    )
    if variable.description:
        element.set("description", printable(variable.description))
    typed = element if fmi == 3 else etree.SubElement(element, _FMI2_TYPES[variable.type])
    if variable.start:
        typed.set("start", " ".join(_literal(float(x), variable.type) for x in variable.start))
    if variable.unit:
        typed.set("unit", printable(variable.unit.name))
        if variable.relative:
            typed.set("relativeQuantity", "true")
    for size in variable.shape:
        etree.SubElement(element, "Dimension", start=str(size))
    return element


def _literal(value: float, kind: str) -> str:
    if kind == "Float64":
        return repr(value)
    return str(int(value)) if kind == "Int32" else str(bool(value)).lower()


def _structure(law: SampledLaw, variables: Sequence[Variable], fmi: int) -> Element:
    structure = etree.Element("ModelStructure")
    outputs = [v.reference for v in variables if v.causality == "output"]
    others = [v.reference for v in variables if v.causality in ("parameter", "independent")]
    first = 0 if fmi == 3 else 1  # FMI 3 lists references, and FMI 2 places counted from 1
    for tag in ("Output", "InitialUnknown") if outputs else ():
        parent = structure if fmi == 3 else etree.SubElement(structure, f"{tag}s")
        # After initialisation FMI 2 does not count parameters among the knowns.
        knowns = others[-1:] if (fmi, tag) == (2, "Output") else others
        for output, row in zip(outputs, law.feedthrough, strict=True):
            entry = etree.SubElement(parent, tag if fmi == 3 else "Unknown")
            entry.set("valueReference" if fmi == 3 else "index", str(output + first))
            places = [*row.nonzero()[0], *knowns]
            entry.set("dependencies", " ".join(str(place + first) for place in places))
    return structure


def _text(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
