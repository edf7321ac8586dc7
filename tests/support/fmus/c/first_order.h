/* der(x) = -a x + b u, for the models that build on it. */

static inline void burn(double rounds) {
    volatile double sink = 0;
    for (long i = 0; i < (long)rounds; i++) sink = sink * 0.5 + 1;
}

/* The integral of exp(-a (h - s)) s^order / order! over s from 0 to h. */
static double response(double a, double h, int order) {
    double term = 1;
    for (int k = 1; k <= order; k++) term *= h / k;
    if (fabs(a * h) > 0.5) return (term - (order ? response(a, h, order - 1) : exp(-a * h))) / a;
    double sum = term *= h / (order + 1);
    for (int k = order + 2; fabs(term) > 1e-18 * sum; k++) sum += term *= -a * h * (1.0 / k);
    return sum;
}

static void calculate_lag(Instance *m) {
    V(der_x) = -V(a) * V(x) + V(b) * V(u);
    V(y) = V(x);
    if (!m->cs) burn(V(work));
}

static void advance_lag(Instance *m, double h) {
    double *known = m->s.scratch; /* a, h and their response: steps mostly repeat */
    if (known[0] != V(a) || fabs(known[1] - h) > 1e-8 * h) {
        known[0] = V(a);
        known[1] = h;
        known[2] = response(V(a), h, 0);
    }
    double held = known[2] + (1 - V(a) * known[2]) * (h - known[1]);
    V(x) += held * (V(b) * V(u) - V(a) * V(x));
    for (int order = 1; order <= 2; order++)
        if (m->s.slopes[order - 1]) V(x) += V(b) * m->s.slopes[order - 1] * response(V(a), h, order);
    burn(V(work));
}
