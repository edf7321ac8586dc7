"""Write small SSP packages by hand."""

import shutil

import plantloop
from support.fmus import fmu

NAMESPACES = " ".join(
    f'xmlns:{prefix}="http://ssp-standard.org/SSP1/SystemStructure{name}"'
    for prefix, name in {
        "ssd": "Description",
        "ssc": "Common",
        "ssv": "ParameterValues",
        "ssm": "ParameterMapping",
    }.items()
)


def xml(tag, *content, **attributes):
    spelt = "".join(f' {key}="{value}"' for key, value in attributes.items() if value is not None)
    return f"<{tag}{spelt}>\n{''.join(content)}</{tag}>\n"


def document(text):
    """Declare the namespaces on the root element."""
    return text.replace(">", f" {NAMESPACES}>", 1)


def description(top, *more, version="2.0"):
    return document(xml("ssd:SystemStructureDescription", top, *more, name="x", version=version))


def system(name, *elements, connect=(), ports=(), bind=(), **attributes):
    return xml(
        "ssd:System",
        xml("ssd:Connectors", *ports),
        xml("ssd:ParameterBindings", *bind),
        xml("ssd:Elements", *elements),
        xml("ssd:Connections", *connect),
        name=name,
        **attributes,
    )


def component(name, source="Gain.fmu", ports=(), bind=(), **attributes):
    content = xml("ssd:Connectors", *ports), xml("ssd:ParameterBindings", *bind)
    return xml("ssd:Component", *content, name=name, source=source, **attributes)


def port(name, kind, unit=None):
    return xml("ssd:Connector", xml("ssc:Real", unit=unit), name=name, kind=kind)


def link(start, end, *content, **attributes):
    """Connect `element:connector`, or a bare connector of the enclosing system."""
    for side, name in (("start", start), ("end", end)):
        element, _, connector = name.rpartition(":")
        attributes |= {f"{side}Element": element or None, f"{side}Connector": connector}
    return xml("ssd:Connection", *content, **attributes)


def linear(factor, offset=0):
    return xml("ssc:LinearTransformation", factor=factor, offset=offset)


def parameter_set(values, *more):
    """Each value is a number, or the XML of a typed value."""
    entries = [
        xml("ssv:Parameter", v if isinstance(v, str) else xml("ssv:Real", value=v), name=name)
        for name, v in values.items()
    ]
    return xml("ssv:ParameterSet", xml("ssv:Parameters", *entries), *more, version="2.0", name="p")


def binding(values, *mapping, **attributes):
    inline = xml("ssd:ParameterValues", parameter_set(values))
    mapped = xml("ssd:ParameterMapping", xml("ssm:ParameterMapping", *mapping)) if mapping else ""
    return xml("ssd:ParameterBinding", inline, mapped, **attributes)


def package(folder, top, *more, files=None):
    """Write an unpacked package that holds Gain.fmu; `files` are texts, or paths to copy."""
    everything = {"SystemStructure.ssd": description(top, *more), "Gain.fmu": fmu("Gain")}
    for name, content in (everything | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            (folder / name).write_text(content, encoding="utf-8")
        else:
            shutil.copy(content, folder / name)
    return folder


def closed_loop(folder):
    """A Modelica plant under LQR at twice the step, with a load from a table."""
    (folder / "Cart.mo").write_text(
        """model Cart
          parameter Real mass = 1;
          input Real force(start = 0);
          input Real load(start = 0);
          output Real x[2](start = {1, 0}, each fixed = true);
        equation
          der(x[1]) = x[2];
          mass*der(x[2]) = force + load - x[1];
        end Cart;"""
    )
    lqr = {"use": "lqr", "design_on": "plant", "actuate": ["force"], "Q": 1, "R": 0.1}
    return plantloop.Scenario(
        step=0.05,
        stop=3,
        folder=folder,
        components={
            "plant": {"model": "Cart.mo", "parameters": {"mass": 2}, "tolerance": 1e-9},
            "wind": {"table": {"time": [0, 1, 1, 3], "load": [0, 1, -1, 0]}},
            "control": {**lqr, "period": 0.1},
        },
        connect={"plant.load": "wind.load"},
        metrics={"effort": "rms(control.force)"},
    )
