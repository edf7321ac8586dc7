static void calculate(Instance *m) {
    int n = V(n);
    ELEMENT(z, 0) = ELEMENT(z, 1) = 0;
    for (int i = 0; i < n; i++) {
        ELEMENT(y, i) = ELEMENT(k, i) * ELEMENT(u, i);
        ELEMENT(der_x, i) = ELEMENT(u, i) - ELEMENT(x, i);
        for (int row = 0; row < 2; row++) ELEMENT(z, row) += ELEMENT(C, row * n + i) * ELEMENT(x, i);
    }
}

static void relax(Instance *m, double h) {
    for (int i = 0; i < V(n); i++) ELEMENT(x, i) -= expm1(-h) * (ELEMENT(u, i) - ELEMENT(x, i));
}

static const Model model = {.calculate = calculate, .advance = relax};
