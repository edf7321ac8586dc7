#include "first_order.h"

static Status limit(Instance *m, Phase phase, double until) {
    if (phase != IN_STEP || until - m->s.time <= V(max_step) + TIME_SLACK) return OK;
    return report(m, DISCARD, "the step %g is larger than %g", until - m->s.time, V(max_step));
}

static const Model model = {.calculate = calculate_lag, .advance = advance_lag, .check = limit};
