static void calculate(Instance *m) {
    V(der_x) = 1;
    V(y) = V(x) + V(wraps);
}

static void rise(Instance *m, double h) { V(x) += h; }

static bool over(Instance *m) { return m->s.scratch[0] = V(x) >= 1; }

static void wrap(Instance *m) {
    if (!m->s.scratch[0]) return; /* only an event that the model has asked for */
    m->s.scratch[0] = false;
    V(wraps) += floor(V(x));
    V(x) -= floor(V(x));
    m->s.states_changed = true;
}

static const Model model = {.calculate = calculate, .advance = rise, .event = wrap, .completed = over};
