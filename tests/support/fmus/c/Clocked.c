#define PERIOD 0.1
#define ALARM_PERIOD 0.25
enum { NOT_YET_KNOWN, UNCHANGED, CHANGED };

static void calculate(Instance *m) {
    if (V(periodic)) V(sample) = V(u);
    if (V(alarm)) V(alarm_time) = m->s.time;
}

static void ring(Instance *m) {
    V(alarm) = m->s.time >= (V(alarm_count) + 1) * ALARM_PERIOD - TIME_SLACK;
}

static Status tick(Instance *m, int slot) {
    double due = slot == slot_periodic ? V(periodic_count) * PERIOD : m->s.due;
    if (slot == slot_triggered || fabs(m->s.time - due) <= TIME_SLACK) return OK;
    return report(m, ERROR, "a clock ticks at %g, but is due at %g", m->s.time, due);
}

static Status missed(Instance *m, Phase phase, double until) {
    double due = fmin(V(periodic_count) * PERIOD, m->s.due);
    if (phase != IN_STEP || fmin(until, m->s.next_time) <= due + TIME_SLACK) return OK;
    return report(m, ERROR, "the tick at %g was missed", due);
}

static void count(Instance *m) {
    if (V(countdown)) {
        m->s.due = INFINITY;
        m->s.interval_news = NOT_YET_KNOWN;
    }
    if (V(periodic)) {
        V(held) = V(sample);
        m->s.due = m->s.time + V(delay);
        m->s.interval_news = CHANGED;
    }
    V(periodic_count) += V(periodic);
    V(triggered_count) += V(triggered);
    V(countdown_count) += V(countdown);
    V(alarm_count) += V(alarm);
    V(periodic) = V(triggered) = V(countdown) = V(alarm) = false;
    m->s.next_time = (V(alarm_count) + 1) * ALARM_PERIOD;
}

static Status interval(Instance *m, int slot, double *seconds, int *qualifier) {
    if (slot != slot_periodic && slot != slot_countdown)
        return report(m, ERROR, "a triggered clock has no interval");
    *seconds = slot == slot_periodic ? PERIOD : V(delay);
    *qualifier = slot == slot_periodic ? CHANGED : m->s.interval_news;
    if (slot == slot_countdown && *qualifier == CHANGED) m->s.interval_news = UNCHANGED;
    return OK;
}

static const Model model = {.calculate = calculate, .event = count, .check = missed, .tick = tick,
                            .entered_event = ring};
