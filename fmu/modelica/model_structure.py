"""Write dependencies into a model description of FMI 2 or 3."""

from collections.abc import Iterable, Iterator, Set

from lxml import etree

from plantloop.fmu.description import element_names
from plantloop.fmu.modelica.dae import Dae
from plantloop.fmu.modelica.dependencies import ALL_STATES, MADE_UP_STATES, dependencies
from plantloop.fmu.modelica.incidence import TIME, Atom, atoms
from plantloop.fmu.modelica.modifiers import array_name
from plantloop.fmu.symbolic.graph import Unsupported

Element = etree._Element

_RUNNING = "Outputs/* | Derivatives/* | Output | ContinuousStateDerivative"
_INITIAL = "InitialUnknowns/* | InitialUnknown"


def typed(variable: Element) -> Element:
    """Return the element with a variable's start value and unit, which in FMI 2 is its child."""
    return variable[0] if variable.tag == "ScalarVariable" else variable


def numbered(root: Element) -> dict[str, Element]:
    """Return the variables by the numbers that refer to them: positions in FMI 2."""
    variables = root.findall("ModelVariables/*")
    if root.get("fmiVersion") == "2.0":
        return {str(index): variable for index, variable in enumerate(variables, 1)}
    return {variable.get("valueReference", ""): variable for variable in variables}


def state_numbers(root: Element) -> list[str]:
    """Return the numbers of the states, in the order of the state vector."""
    variables = numbered(root)
    derivatives = _entries(root, "Derivatives/* | ContinuousStateDerivative")
    return [typed(variables[number]).get("derivative", "") for number, _ in derivatives]


def mark_calculated(root: Element, names: Set[str]) -> None:
    """Turn parameters into calculated ones, which no importer will try to set."""
    for number, variable in numbered(root).items():
        name = variable.get("name", "")
        if variable.get("causality") != "parameter" or not {name, array_name(name)} & names:
            continue
        typed(variable).attrib.pop("start", "")
        variable.attrib.update(
            {"causality": "calculatedParameter", "variability": "fixed", "initial": "calculated"}
        )
        _add_initial_unknown(root, number)


def add_dependencies(root: Element, dae: Dae) -> None:
    """List what each unknown depends on. With no list, it may depend on everything."""
    variables, states = numbered(root), set(state_numbers(root))
    named = dict(_atoms_by_name(dae))
    held = {n: named[name] for n, v in variables.items() if (name := v.get("name", "")) in named}

    def having(attribute: str, *values: str) -> set[str]:
        return {number for number, v in variables.items() if v.get(attribute) in values}

    def atoms_of(numbers: Iterable[str]) -> dict[Atom, str]:
        return {atom: number for number in numbers for atom in held.get(number, ())}

    inputs, exact = having("causality", "input", "independent"), having("initial", "exact")
    parameters = having("causality", "parameter")
    free = {dae.variables[atom.variable].name for atom in atoms_of(parameters)}
    state_atoms = set(atoms_of(states)) | ({MADE_UP_STATES} if states - held.keys() else set())
    try:
        running, initial = dependencies(dae, free, state_atoms, set(atoms_of(exact)))
    except Unsupported, RecursionError:
        for number, entry in _entries(root, _RUNNING):
            if number in states:
                entry.set("dependencies", number)
        return
    # Only FMI 3 counts parameters among the knowns of a run.
    known = atoms_of(inputs | states | (parameters if root.get("fmiVersion") != "2.0" else set()))
    at_start = atoms_of(inputs | exact)
    at_start |= {atom._replace(kind="pre"): number for atom, number in at_start.items()}
    for path, reach, knowns in ((_RUNNING, running, known), (_INITIAL, initial, at_start)):
        for number, entry in _entries(root, path):
            if number in held:
                found = reach(held[number])
                listed = {knowns[atom] for atom in found if atom in knowns}
                listed |= states if ALL_STATES in found else set()
                entry.set("dependencies", " ".join(sorted(listed, key=int)))


def _atoms_by_name(dae: Dae) -> Iterator[tuple[str, list[Atom]]]:
    """Yield every name that either version of FMI gives to a variable, an element or a slope."""
    yield "time", [TIME]
    for variable in dae.variables:
        for form, kind in (("{}", "value"), ("der({})", "derivative")):
            if kind == "value" or variable.role == "state":
                elements = atoms(variable, kind)
                yield form.format(variable.name), elements
                names = map(form.format, element_names(variable.name, variable.shape))
                yield from ((name, [atom]) for name, atom in zip(names, elements, strict=True))


def _entries(root: Element, path: str) -> list[tuple[str, Element]]:
    entries: list[Element] = root.findall("ModelStructure")[0].xpath(path)  # type: ignore[assignment]
    return [(entry.get("index") or entry.get("valueReference", ""), entry) for entry in entries]


def _add_initial_unknown(root: Element, number: str) -> None:
    structure = root.findall("ModelStructure")[0]
    if root.get("fmiVersion") != "2.0":
        before = len(structure) - len(structure.findall("EventIndicator"))
        structure.insert(before, etree.Element("InitialUnknown", valueReference=number))
        return
    if (unknowns := structure.find("InitialUnknowns")) is None:
        unknowns = etree.SubElement(structure, "InitialUnknowns")
    before = sum(int(entry.get("index", 0)) < int(number) for entry in unknowns)
    unknowns.insert(before, etree.Element("Unknown", index=number))
