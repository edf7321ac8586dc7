static void calculate(Instance *m) {
    V(der_h) = V(v);
    V(der_v) = V(resting) ? 0 : -V(g);
    V(indicator) = V(resting) ? 1 : V(h);
}

static void fly(Instance *m, double h) {
    if (V(resting)) return;
    V(h) += (V(v) - V(g) * h / 2) * h;
    V(v) -= V(g) * h;
}

static void bounce(Instance *m) {
    if (V(h) > 0 || V(v) >= 0) return;
    V(bounces)++;
    V(v) *= -V(e);
    V(h) = DBL_MIN;
    if (V(v) < V(v_min)) {
        V(resting) = true;
        V(h) = V(v) = 0;
    }
    m->s.states_changed = true;
    m->s.unsettled = !m->cs || m->event_mode; /* a second round, which reports no change */
}

static const Model model = {.calculate = calculate, .advance = fly, .event = bounce};
