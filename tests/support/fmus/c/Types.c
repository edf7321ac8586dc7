/* Each input is followed in the table by its output. */
static void calculate(Instance *m) {
    for (const Variable *v = variables; v < variables + VARIABLES; v++) {
        if (v->causality != is_input) continue;
        if (v->type == String || v->type == Binary) m->s.texts[v[1].slot] = m->s.texts[v->slot];
        else m->s.values[v[1].slot] = m->s.values[v->slot];
    }
    V(label_length) = TEXT(label).size;
}

static const Model model = {.calculate = calculate};
