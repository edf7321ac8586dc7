static void calculate(Instance *m) { V(y) = V(k) * V(u) + V(b); }

static const Model model = {.calculate = calculate};
