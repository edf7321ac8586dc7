static void calculate(Instance *m) { V(y) = m->s.scratch[0] * V(u); }

static Status use_files(Instance *m, Phase phase, double until) {
    char path[4200];
    snprintf(path, sizeof path, "%sgain.txt", m->resources);
    if (phase == IN_INSTANTIATION) {
        FILE *file = fopen(path, "r");
        if (!file) return report(m, ERROR, "cannot read %s", path);
        fscanf(file, "%lf", &m->s.scratch[0]);
        fclose(file);
        return OK;
    }
    FILE *file = fopen("written.txt", phase == IN_INITIALISATION ? "w" : "a");
    if (!file) return report(m, ERROR, "cannot write written.txt in the working folder");
    fprintf(file, "%s %g\n", m->name, until);
    fclose(file);
    return OK;
}

static const Model model = {.calculate = calculate, .check = use_files};
