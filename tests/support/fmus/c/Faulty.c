#include "first_order.h"

enum { NONE = 1, CRASH, EXIT, HANG, NOT_A_NUMBER, GIVE_ERROR, GIVE_FATAL, GIVE_DISCARD, GIVE_WARNING };

static bool strikes(Instance *m, Phase phase, double until) {
    return V(during) == phase && (phase != IN_STEP || until > V(at) + TIME_SLACK);
}

static void calculate(Instance *m) {
    calculate_lag(m);
    if (V(fault) == NOT_A_NUMBER && (V(during) == IN_INITIALISATION || strikes(m, IN_STEP, m->s.time)))
        V(y) = NAN;
}

static Status fail(Instance *m, Phase phase, double until) {
    if (!strikes(m, phase, until)) return OK;
    switch ((int)V(fault)) {
    case CRASH: *(volatile int *)8 = 0;
    case EXIT: exit(3);
    case HANG: for (;;) burn(1e6);
    case GIVE_ERROR: return report(m, ERROR, "the valve is stuck at %d%%", 40);
    case GIVE_FATAL: return report(m, FATAL, "the memory is corrupt");
    case GIVE_DISCARD: return report(m, DISCARD, "the solver did not converge");
    case GIVE_WARNING: return report(m, WARNING, "the oil is running low");
    default: return OK;
    }
}

static const Model model = {.calculate = calculate, .advance = advance_lag, .check = fail};
