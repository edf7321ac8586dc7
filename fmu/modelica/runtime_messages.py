"""Make the C runtime of rumoca 0.11.1 say why it fails, and name a variable that is not finite."""

import re

from lxml import etree

_FIELD = "bool rmc_nonfinite;"

# A Co-Simulation step may yet find a way around a culprit, and so stays silent until it fails.
_HELPERS = """
#include <stdio.h>
#define HINT "look for a division by zero, or a root or logarithm of a negative number."
static const char* name_at(bool derivative, size_t index);
static bool tell_culprit(ModelInstance* m) {
    char text[400];
    if (m->assertion_failed || !m->rmc_nonfinite || !m->culprit) return false;
    snprintf(text, sizeof text, "%.200s is NaN or infinite: " HINT, m->culprit);
    LOG_DISCARD(m, text);
    return true;
}
static void note_culprit(ModelInstance* m, bool derivative, size_t index) {
    m->rmc_nonfinite = true;
    m->culprit = name_at(derivative, index);
    if (m->state != MODEL_STEP) tell_culprit(m);
}
static inline bool started(ModelInstance* m, int result) {
    if (result < 0 && !m->rmc_nonfinite && !m->assertion_failed)
        LOG_DISCARD(m, "its start values or dependent parameters have no value: " HINT);
    return result >= 0;
}
static inline bool settled(ModelInstance* m, bool ok) {
    if (!ok && !m->culprit && !m->assertion_failed)
        LOG_DISCARD(m, "its equations cannot be solved from the start values. If an "
            "Integer is a subscript, give it a start value within the array, as in k(start=1).");
    return ok;
}
"""
_NAME_AT = """
static const char* name_at(bool derivative, size_t index) {{
    static const char* const names[] = {{{names}}};
    for (size_t k = 0; k < RMC_VALUE_REFERENCES && k < sizeof names / sizeof *names; ++k) {{
        const RmcValueReference* ref = &rmc_value_references[k];
        if (ref->column == (derivative ? RMC_COLUMN_DERIVATIVE : RMC_COLUMN_Y)
            && {holds} && names[k]) return names[k];
    }}
    return "a variable";
}}
"""


def explain_failures(header: str, code: str, description: str, fmi: int) -> tuple[str, str]:
    """Return model.h and model.c, with the messages."""
    ok, error, discard = (f"fmi{fmi}{status}" for status in ("OK", "Error", "Discard"))
    logging = "#define RMC_LOG_AT(m, category, message)"
    head, _, rest = code.partition(logging)
    macro, _, rest = rest.partition("\n")
    # Not as a warning, which a run would show even where the solver has found its way round.
    discarding = macro.replace("Warning", "Discard").replace("category", '"error"')
    code = f"{head}{logging}{macro}\n#define LOG_DISCARD(m, message){discarding}{_HELPERS}{rest}"
    holds = "index - ref->base < ref->count" if fmi == 3 else "index == ref->index"
    code += _NAME_AT.format(names=_names(description), holds=holds)
    unbounded = "a state grows without bound"
    changes = {
        "!isfinite(m->derivative[i])) { m->rmc_nonfinite = true;": (
            "!isfinite(m->derivative[i])) { note_culprit(m, true, i);"
        ),
        "    m->rmc_nonfinite = true;\nfail:": (
            "    m->culprit = NULL;\n    for (size_t i = 0; i < Y_LEN && !m->culprit; ++i)"
            " if (!isfinite(m->y[i])) note_culprit(m, false, i);\n"
            "    m->rmc_nonfinite = true;\nfail:"
        ),
        "RMC_LOG(m, retrying_nonfinite ?": (
            "if (!retrying_nonfinite || !tell_culprit(m)) RMC_LOG(m, retrying_nonfinite ?"
        ),
        '"Co-Simulation substep underflowed"': f'"{unbounded}, or too fast for any solver step."',
        f"if(!isfinite(x[k]))return {error};": (
            f'if(!isfinite(x[k])){{RMC_LOG(m, "{unbounded}.");return {error};}}'
        ),
        f"if (!isfinite(x[i])) return {error};": (
            f'if (!isfinite(x[i])) {{ RMC_LOG(m, "{unbounded}."); return {error}; }}'
        ),
        "m->state != MODEL_INITIALIZATION || rmc_apply_updates(m, true) < 0": (
            "m->state != MODEL_INITIALIZATION || !started(m, rmc_apply_updates(m, true))"
        ),
        f"rmc_events_initialize(m) != {ok} || evaluate_derivatives(m) != {ok}": (
            f"!settled(m, rmc_events_initialize(m) == {ok} && evaluate_derivatives(m) == {ok})"
        ),
    }
    for old, new in changes.items():
        code = code.replace(old, new)
    code = re.sub(
        r'RMC_LOG\(m, "Co-Simulation (?:derivative evaluation failed|step failed to settle).*?"\);',
        r"{ if (!tell_culprit(m)) \g<0> }",
        code,
    )
    # Discard lets the importer's solver try a shorter step, where Error would end the run.
    code = re.sub(
        rf"(Get(?:ContinuousState)?Derivatives\(.*?) \|\| evaluate_derivatives\(m\).*?{error};",
        rf"\1) return {error}; m->rmc_nonfinite = false; if (evaluate_derivatives(m) != {ok}) "
        rf"return m->rmc_nonfinite && !m->assertion_failed ? {discard} : {error};",
        code,
    )
    return header.replace(_FIELD, f"{_FIELD} const char* culprit;"), code


def _names(description: str) -> str:
    """List the variables' names in C, each at its value reference."""
    variables = etree.fromstring(description.encode()).findall("ModelVariables/*")
    names = {v.get("valueReference"): v.get("name", "") for v in reversed(variables)}
    plain = re.compile(r"[^\w.,'()\[\] ]", re.ASCII)
    return ", ".join(f'[{number}] = "{plain.sub("_", name)}"' for number, name in names.items())
