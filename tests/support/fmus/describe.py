"""Write a test model's modelDescription.xml, and the C table that matches it."""

import math

from lxml import etree

from support.fmus.tables import MOST_COLUMNS, rows, sized_by, slots

_UNITS = {
    "K": {"K": 1},
    "degC": {"K": 1, "offset": 273.15},
    "rad/s": {"rad": 1, "s": -1},
    "rpm": {"rad": 1, "s": -1, "factor": math.pi / 30},
    "m": {"m": 1},
    "mm": {"m": 1, "factor": 1e-3},
    "kg": {"kg": 1},
    "N": {"kg": 1, "m": 1, "s": -2},
    "Pa": {"kg": 1, "m": -1, "s": -2},
    "bar": {"kg": 1, "m": -1, "s": -2, "factor": 1e5},
}
_FMI2_TYPES = {"Float64": "Real", "Int32": "Integer"}


def header(model, variables):
    places, numbers, texts = slots(variables)
    has_indicator = "indicator" in places
    lines = [
        f'#define MODEL_NAME "{model}"',
        f"enum {{ VARIABLES = {len(variables)}, SLOTS = {numbers}, TEXTS = {texts} }};",
        f"enum {{ INDICATORS = {has_indicator:d}, MOST_COLUMNS = {MOST_COLUMNS} }};",
        "#define HAS_INDICATOR" * has_indicator,
        "#define HAS_CLOCKS" * any(v.type == "Clock" for v in variables),
        *(f"enum {{ slot_{v.symbol} = {places[v.name]} }};" for v in variables),
        "static const Variable variables[] = {",
    ]
    lines += [
        f'    {{"{v.name}", {v.type}, is_{v.causality}, is_{v.variability}, '
        f"{v.start is not None:d}, {v.state:d}, {places[v.name]}, {rows(v)}, "
        f"{places.get(sized_by(v), -1)}, {places.get(v.clock, -1)}, {float(v.start or 0)}}},"
        for v in variables
    ]
    return "\n".join([*lines, "};", ""])


def _add(parent, tag, **attributes):
    texts = {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in attributes.items()
        if value is not None
    }
    return etree.Element(tag, texts) if parent is None else etree.SubElement(parent, tag, texts)


def model_description(model, fmi, variables, token, options):
    root = _add(
        None,
        "fmiModelDescription",
        fmiVersion=f"{fmi}.0",
        modelName=model,
        **{"guid" if fmi == 2 else "instantiationToken": token},
        variableNamingConvention="structured",
        numberOfEventIndicators=sum(v.name == "indicator" for v in variables) if fmi == 2 else None,
    )
    _interfaces(root, model, fmi, options)
    _definitions(root, fmi, variables, options)
    _add(root, "DefaultExperiment", startTime=0, stopTime=1, stepSize=0.01)
    listed = _add(root, "ModelVariables")
    for variable in variables:
        _variable(listed, fmi, variable, [v.name for v in variables], options)
    _structure(_add(root, "ModelStructure"), fmi, variables, options)
    return etree.tostring(root, pretty_print=True, xml_declaration=True, encoding="UTF-8")


def _interfaces(root, model, fmi, options):
    common = {
        "modelIdentifier": model,
        "canBeInstantiatedOnlyOncePerProcess": options.once_per_process,
        f"canGetAndSetFMU{'state' if fmi == 2 else 'State'}": options.saves_state,
    }
    cs = {"canHandleVariableCommunicationStepSize": options.variable_step}
    if fmi == 2:
        me = {"completedIntegratorStepNotNeeded": not options.needs_completed_step}
        cs["canInterpolateInputs"] = options.interpolates_inputs
    else:
        me = {"needsCompletedIntegratorStep": options.needs_completed_step}
        cs["hasEventMode"] = cs["mightReturnEarlyFromDoStep"] = options.event_mode
        cs["fixedInternalStepSize"] = options.fixed_internal_step
    for name, tag, own in (("me", "ModelExchange", me), ("cs", "CoSimulation", cs)):
        if name in options.interfaces:
            element = _add(root, tag, **common, **own)
            if fmi == 2 and options.source_only:
                _add(_add(element, "SourceFiles"), "File", name="unit.c")


def _definitions(root, fmi, variables, options):
    if units := sorted({options.u_unit, options.y_unit} - {None}):
        definitions = _add(root, "UnitDefinitions")
        for name in units:
            unit = _add(definitions, "Unit", name=name)
            if name in _UNITS:
                _add(unit, "BaseUnit", **_UNITS[name])
    if enumerations := sorted({v.items for v in variables if v.items}):
        definitions = _add(root, "TypeDefinitions")
        for items in enumerations:
            tag = "SimpleType" if fmi == 2 else "EnumerationType"
            element = _add(definitions, tag, name="_".join(items))
            element = _add(element, "Enumeration") if fmi == 2 else element
            for value, item in enumerate(items, start=1):
                _add(element, "Item", name=item, value=value)


def _variable(parent, fmi, variable, names, options):
    reference = names.index(variable.name)
    computed = variable.causality in ("output", "local")
    outer = {
        "name": variable.name,
        "valueReference": reference,
        "causality": variable.causality,
        "variability": variable.variability,
        "initial": "exact" if computed and variable.start is not None else None,
    }
    unit = {"u": options.u_unit, "y": options.y_unit}.get(variable.name)
    inner = {
        "start": variable.start,
        "unit": unit,
        "relativeQuantity": True if unit and options.relative else None,
        "declaredType": "_".join(variable.items) or None,
        "derivative": reference - (fmi == 3) if variable.name.startswith("der(") else None,
        "clocks": names.index(variable.clock) if variable.clock else None,
        **dict(variable.attributes),
    }
    if fmi == 2:
        tag = _FMI2_TYPES.get(variable.type, variable.type)
        _add(_add(parent, "ScalarVariable", **outer), tag, **inner)
        return
    text = inner.pop("start") if variable.type in ("String", "Binary") else None
    element = _add(parent, variable.type, **outer, **inner)
    for size in variable.shape:
        given = {"start": size} if isinstance(size, int) else {"valueReference": names.index(size)}
        _add(element, "Dimension", **given)
    if text is not None:
        _add(element, "Start", value=text)
    if variable.alias:
        _add(element, "Alias", name=variable.alias)


def _structure(parent, fmi, variables, options):
    keys = {v.name: place + (fmi == 2) for place, v in enumerate(variables)}
    outputs = [v for v in variables if v.causality == "output"]
    derivatives = [v for v in variables if v.name.startswith("der(")]
    initial = [
        v
        for v in variables
        if v in outputs + derivatives and v.start is None and v.type != "Clock" and not v.clock
    ]
    groups = [
        ("Outputs", "Output", outputs),
        ("Derivatives", "ContinuousStateDerivative", derivatives),
        ("InitialUnknowns", "InitialUnknown", initial),
        (None, "EventIndicator", [v for v in variables if v.name == "indicator" and fmi == 3]),
    ]
    states = [v.name for v in variables if v.state]
    for fmi2_tag, fmi3_tag, members in groups:
        group = _add(parent, fmi2_tag) if fmi == 2 and members else parent
        for variable in members:
            knowns = sorted(keys[name] for name in (*variable.needs, *states))
            listed = " ".join(map(str, knowns)) if options.declare_dependencies else None
            if fmi == 2:
                _add(group, "Unknown", index=keys[variable.name], dependencies=listed)
            else:
                _add(group, fmi3_tag, valueReference=keys[variable.name], dependencies=listed)
