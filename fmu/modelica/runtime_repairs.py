"""Repair the places where the C runtime of rumoca 0.11.1 would give a wrong result in silence.

Each repair replaces a fixed piece of text, where the model has the feature that it belongs to.
"""

from collections.abc import Sequence

_CHATTER = (
    "the model chatters: one condition switches ever faster. Give the switch some hysteresis, "
    "make it smooth with tanh, or add a state of rest"
)
_STALL = (
    "the model chatters or is very stiff: the step needs over 100000 substeps. Replace sign(v) "
    'by tanh(v/small), or use Model Exchange (interface = \\"me\\")'
)


def repair(code: str, fmi: int, nominals: Sequence[float], has_reinit: bool) -> str:
    """Return model.c, repaired. `nominals` are those of the states, in their order."""
    changes = {
        **_values_during_initialisation(fmi),
        **_nominals(nominals),
        **_chatter(fmi),
        **(_short_bounces() if has_reinit else {}),
        **_quick_switches(fmi),
        # The next step size, a sixth of a light model's time, is of no use after the last substep.
        "double factor = error > 0.0 ?": "double factor = error > 0.0 && !(last && error <= 1.0) ?",
    }
    for old, new in changes.items():
        code = code.replace(old, new)
    return code


def _values_during_initialisation(fmi: int) -> dict[str, str]:
    """Initial values are computed only on leaving Initialization Mode, so read them from a copy.

    If the copy cannot be initialised, as may be before all inputs are set, read as before.
    """
    instance, logger, sizes = (
        ("i", "logger", "nvr, values, nvalues")
        if fmi == 3
        else ("c", "callbacks.logger", "n, values")
    )
    signature = (
        "size_t nvr, Type values[], size_t nvalues" if fmi == 3 else "size_t n, Type values[]"
    )
    head = f"{signature}) {{ \\\n"
    lines = (
        f"ModelInstance* copy = {instance};",
        "if (copy && copy->state == MODEL_INITIALIZATION && (copy = malloc(sizeof *copy))) {",
        f"    memcpy(copy, {instance}, sizeof *copy);",
        f"    copy->{logger} = NULL;",
        f"    bool read = fmi{fmi}ExitInitializationMode(copy) == fmi{fmi}OK",
        f"        && fmi{fmi}Get##Name(copy, vr, {sizes}) == fmi{fmi}OK;",
        "    free(copy);",
        f"    if (read) return fmi{fmi}OK;",
        "}",
    )
    return {head: head + "".join(f"    {line} \\\n" for line in lines)}


def _nominals(nominals: Sequence[float]) -> dict[str, str]:
    """Every state counts as of size 1, so that a far smaller one has no error control."""
    if all(nominal == 1 for nominal in nominals):
        return {}
    include = '#include "model.h"\n'
    table = f"static const double state_nominals[] = {{{', '.join(map(repr, nominals))}}};\n"
    copy = "memcpy(values, state_nominals, sizeof state_nominals);"
    return {
        include: include + table,
        "double scale = tol + tol": "double scale = tol * fmin(state_nominals[i], 1.0) + tol",
        "for(size_t k=0;k<nx;++k)values[k]=1.0;": copy,
        "for (size_t i = 0; i < nx; ++i) values[i] = 1.0;": copy,
    }


def _chatter(fmi: int) -> dict[str, str]:
    """After eight events in quick succession it stops locating them. Fail instead."""
    record = "RMC_EVENT_INDICATORS, m->time, rmc_slide_gap(rmc_scan_now(m)));\n"
    return {
        record: (
            "RMC_EVENT_INDICATORS, m->time, "
            # Its own measure of quick grows with the run: 40 s for a year.
            "fmin(rmc_slide_gap(rmc_scan_now(m)), 1e-6 + 1e-10 * fabs(m->time)));\n"
            "    for (size_t k = 0; k != RMC_EVENT_INDICATORS; ++k) if (m->rmc_slide.sliding[k]) "
            f'{{ RMC_LOG(m, "{_CHATTER}"); return fmi{fmi}Error; }}\n'
        ),
        '"Co-Simulation step exceeded its substep budget"': f'"{_STALL}"',
    }


def _short_bounces() -> dict[str, str]:
    """A bounce within one step goes unseen, and the ball falls through the floor.

    So look for the next event at once after each, and then at intervals that grow 16-fold. Hard
    bounces vanish in rounding before they make eight quick events, so four count as chatter.
    """
    interval = "double h = fmin(end - t, scan), advanced"
    probe = "ldexp(rmc_interval_roundoff(t, step), 2 + 4 * (int)m->rmc_slide.intervals)"
    limit = f"if (m->rmc_slide.intervals < 12) scan = fmin(scan, {probe});"
    return {interval: f"{limit}\n        {interval}", "streak[k] >= 8u": "streak[k] >= 4u"}


def _quick_switches(fmi: int) -> dict[str, str]:
    """A condition that switches twice within a step goes unseen, as in pulse-width modulation.

    So never look further ahead than the last event, or the start, lies behind.
    """
    start = f"static fmi{fmi}Status rmc_cs_start(ModelInstance* m) {{\n"
    scan = "double scan = RMC_EVENT_INDICATORS == 0 ? INFINITY : rmc_scan_now(m);\n"
    each = "for (size_t k = 0; k != RMC_EVENT_INDICATORS; ++k)"
    shortest = "1e-5 * step + rmc_interval_roundoff(t, step)"
    return {
        start: f"{start}    {each} m->rmc_slide.last[k] = m->time;\n",
        scan: f"{scan}        {each} {{ double since = t - m->rmc_slide.last[k]; "
        f"if (since < scan) scan = fmin(scan, fmax(since, {shortest})); }}\n",
    }
