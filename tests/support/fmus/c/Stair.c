static void calculate(Instance *m) { V(der_area) = V(count); }

static void accumulate(Instance *m, double h) { V(area) += V(count) * h; }

static void climb(Instance *m) {
    V(count) = floor((m->s.time + TIME_SLACK) / V(period));
    m->s.next_time = (V(count) + 1) * V(period);
    m->s.terminate = V(last) > 0 && V(count) >= V(last);
    m->s.unsettled = V(chatter) && V(count) > 0;
}

static const Model model = {.calculate = calculate, .advance = accumulate, .event = climb};
