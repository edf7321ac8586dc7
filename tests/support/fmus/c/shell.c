/* The state machine shared by FMI 2 and FMI 3. It rejects every call that the standard forbids. */

#ifdef _WIN32
#define API __declspec(dllexport)
#else
#define API __attribute__((visibility("default")))
#endif

#define TRY(call) do { Status tried = (call); if (tried > WARNING) return tried; } while (0)
#define REQUIRE(condition, ...) \
    do { if (m->strict && !(condition)) return report(m, ERROR, __VA_ARGS__); } while (0)
#define ALLOW(modes) TRY(enter(m, __func__, modes))
#define UNSUPPORTED(name) \
    API Status name(Instance *m) { ALLOW(ANY); return report(m, ERROR, "%s is not offered", #name); }
#define ANY (~0)
#define RUNNING (EVENT | CONTINUOUS | STEP | STEP_FAILED)
#define READABLE (INITIALIZATION | RUNNING | TERMINATED | FAILED)
#define ME_ONLY(modes) (m->cs ? 0 : (modes))

static int live_instances;
static bool corrupt;

static Status report(Instance *m, Status status, const char *format, ...) {
    static const char *categories[] = {"logEvents", "logStatusWarning", "logStatusDiscard",
                                       "logStatusError", "logStatusFatal"};
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (m->logger && m->fmi == 2)
        ((void (*)(void *, const char *, int, const char *, const char *, ...))m->logger)(
            m->environment, m->name, status, categories[status], "%s", text);
    else if (m->logger)
        ((void (*)(void *, int, const char *, const char *))m->logger)(
            m->environment, status, categories[status], text);
    if (status == ERROR) m->s.mode = FAILED;
    if (status == FATAL) corrupt = true;
    return status;
}

static const char *mode_name(Mode mode) {
    static const char *names[] = {"Instantiated", "Configuration Mode", "Initialization Mode",
        "Event Mode", "Continuous-Time Mode", "Step Mode", "a discarded step", "Terminated",
        "the error state"};
    return names[__builtin_ctz(mode)];
}

static inline Status enter(Instance *m, const char *function, int modes) {
    if (corrupt) {
        fprintf(stderr, "%s was called after Fatal\n", function);
        abort();
    }
    m->function = function;
    REQUIRE(m->s.mode & modes, "%s is forbidden in %s", function, mode_name(m->s.mode));
    return OK;
}

static inline Status check(Instance *m, Phase phase, double until) {
    return model.check ? model.check(m, phase, until) : OK;
}

static inline void refresh(Instance *m) {
    if (m->s.stale && model.calculate) model.calculate(m);
    m->s.stale = false;
}

static inline size_t size_of(const Instance *m, const Variable *v) {
    return v->rows * (v->sized_by < 0 ? 1 : (size_t)m->s.values[v->sized_by].real);
}

static inline bool is_text(const Variable *v) { return v->type == String || v->type == Binary; }

/* The token holds the declared abilities and changed starts, so one binary serves all options. */
static bool set_starts(Instance *m) {
    memset(&m->s, 0, sizeof m->s);
    m->s.mode = INSTANTIATED;
    m->s.stop = m->s.next_time = m->s.due = INFINITY;
    m->s.stale = true;
    for (const Variable *v = variables; v < variables + VARIABLES; v++)
        for (size_t i = 0; !is_text(v) && i < size_of(m, v); i++)
            m->s.values[v->slot + i].real = v->start;
    int used = 0, slot;
    double value;
    const char *rest = m->token;
    if (sscanf(rest, MODEL_NAME ":%1d%1d%1d%1d%1d%1d%1d%1d%1d%n", &m->strict, &m->has_cs,
               &m->has_me, &m->saves_state, &m->variable_step, &m->once, &m->interpolates,
               &m->has_event_mode, &m->needs_completed, &used) < 9)
        return false;
    while (rest += used, sscanf(rest, ";%d=%lf%n", &slot, &value, &used) == 2)
        m->s.values[slot].real = value;
    return true;
}

static Instance *instantiate(Instance given, const char *name, const char *token) {
    Instance *m = malloc(sizeof *m);
    *m = given;
    enter(m, "instantiation", ANY);
    snprintf(m->name, sizeof m->name, "%s", name);
    snprintf(m->token, sizeof m->token, "%s", token);
    const char *problem =
        !set_starts(m) ? "the token is wrong"
        : !*name ? "the instance has no name"
        : !(m->cs ? m->has_cs : m->has_me) ? "this interface is not offered"
        : m->once && live_instances ? "it can be instantiated only once a process"
        : m->event_mode && !m->has_event_mode ? "it has no Event Mode"
        : m->cs && model.tick && !m->event_mode ? "an FMU with clocks needs Event Mode"
        : NULL;
    if (problem) report(m, ERROR, "%s", problem);
    if (problem || check(m, IN_INSTANTIATION, 0) > WARNING) {
        free(m);
        return NULL;
    }
    live_instances++;
    return m;
}

static void free_instance(Instance *m) {
    if (!m) return;
    enter(m, "freeing", ANY);
    live_instances--;
    free(m);
}

/* Getting and setting */

static inline Status find(Instance *m, unsigned reference, Type type, const Variable **found) {
    if (reference >= VARIABLES) return report(m, ERROR, "no value reference %u", reference);
    const Variable *v = *found = &variables[reference];
    Type passed = v->type != Enumeration ? v->type : m->fmi == 2 ? Int32 : Int64;
    if (passed != type) return report(m, ERROR, "%s does not fit %s", m->function, v->name);
    REQUIRE(v->clock < 0 || !(m->s.mode & RUNNING) || m->s.values[v->clock].real,
            "%s is used while its clock does not tick", v->name);
    return OK;
}

static inline Status readable(Instance *m, unsigned reference, Type type, const Variable **v) {
    TRY(find(m, reference, type, v));
    REQUIRE(m->s.mode != STEP || !m->s.set_since_step,
            "%s is read after a set with no step between", (*v)->name);
    REQUIRE(m->fmi == 3 || m->s.mode != INITIALIZATION || (*v)->causality == is_output
                || (*v)->causality == is_local,
            "%s cannot be read in Initialization Mode", (*v)->name);
    REQUIRE(!(m->s.mode & (INSTANTIATED | CONFIGURATION)) || (*v)->exact,
            "%s has no value before initialisation", (*v)->name);
    refresh(m);
    m->s.values[slot_time].real = m->s.time;
    return OK;
}

static inline bool may_set(const Instance *m, const Variable *v) {
    bool input = v->causality == is_input;
    bool tunable = v->causality == is_parameter && v->variability == is_tunable;
    if (v->causality == is_structuralParameter) return m->s.mode == CONFIGURATION;
    switch (m->s.mode) {
    case STEP: return input || tunable;
    case INSTANTIATED: return v->exact && !(input && m->fmi == 2);
    case INITIALIZATION: return v->exact;
    case EVENT: return input || tunable || (v->state && m->fmi == 3);
    case CONTINUOUS: return (input && v->variability == is_continuous) || v->state;
    default: return false;
    }
}

static inline Status writable(Instance *m, unsigned reference, Type type, const Variable **v) {
    TRY(find(m, reference, type, v));
    REQUIRE(may_set(m, *v), "%s cannot be set in %s", (*v)->name, mode_name(m->s.mode));
    m->s.stale = true;
    m->s.set_since_step |= m->s.mode == STEP;
    return OK;
}

static inline bool changes_need_event(const Instance *m, const Variable *v) {
    return m->event_mode && m->s.mode == STEP && v->variability == is_discrete;
}

static inline bool kept_real(const Variable *v) {
    return v->type == Enumeration || v->causality == is_structuralParameter;
}

#define EACH_ELEMENT(access, type, statement)                                           \
    size_t k = 0;                                                                       \
    for (size_t r = 0; r < count; r++) {                                                \
        const Variable *v;                                                              \
        TRY(access(m, references[r], type, &v));                                        \
        if (k + size_of(m, v) > total) return report(m, ERROR, "nValues is too small"); \
        for (size_t slot = v->slot, end = slot + size_of(m, v); slot < end; slot++, k++) { \
            statement;                                                                  \
        }                                                                               \
    }                                                                                   \
    REQUIRE(k == total, "nValues is too large");                                        \
    return OK

#define GET_MODES (m->fmi == 2 ? READABLE : ANY)
#define GET_NUMBERS(kind, member)                                                         \
    ALLOW(GET_MODES);                                                                     \
    EACH_ELEMENT(readable, kind, Value *value = &m->s.values[slot];                       \
                 if (kept_real(v)) values[k] = value->real;                               \
                 else values[k] = value->member)
#define SET_NUMBERS(kind, member)                                                         \
    ALLOW(ANY);                                                                           \
    EACH_ELEMENT(writable, kind, Value value;                                             \
                 if (kept_real(v)) value.real = values[k];                                \
                 else value.member = values[k];                                           \
                 REQUIRE(!changes_need_event(m, v) || value.int64 == m->s.values[slot].int64, \
                         "the discrete input %s changes outside Event Mode", v->name);    \
                 m->s.values[slot] = value)

static Status store(Instance *m, size_t slot, const void *bytes, size_t size) {
    Text *text = &m->s.texts[slot];
    if (size >= sizeof text->bytes) return report(m, ERROR, "%zu bytes are too many", size);
    memcpy(text->bytes, bytes, text->size = size);
    text->bytes[size] = 0;
    return OK;
}

#define GET_STRINGS \
    ALLOW(GET_MODES); \
    EACH_ELEMENT(readable, String, values[k] = m->s.texts[slot].bytes)
#define SET_STRINGS \
    ALLOW(ANY);     \
    EACH_ELEMENT(writable, String, TRY(store(m, slot, values[k], strlen(values[k]))))

/* Modes and events */

static void begin_event(Instance *m) {
    m->s.mode = EVENT;
    m->s.event_time = m->s.time;
    m->s.unsettled = m->s.stale = true;
    m->s.event_due = false;
    if (model.entered_event) model.entered_event(m);
}

static void update(Instance *m) {
    refresh(m);
    m->s.states_changed = m->s.unsettled = false;
    if (model.event) model.event(m);
    m->s.stale = true;
}

static Status exit_initialization(Instance *m) {
    Status status = check(m, IN_INITIALISATION, m->s.time);
    if (status > WARNING) return status;
    begin_event(m);
    if (m->cs && !m->event_mode) {
        update(m);
        m->s.mode = STEP;
    }
    return status;
}

static Status enter_event_mode(Instance *m) {
    REQUIRE(!m->needs_completed || !m->s.uncompleted, "the integrator step was not completed");
    REQUIRE(m->s.time <= m->s.next_time + TIME_SLACK, "the time event at %g was passed", m->s.next_time);
    begin_event(m);
    return OK;
}

static Status leave_event_mode(Instance *m, Mode mode) {
    REQUIRE(!m->s.unsettled, "the discrete states were not updated");
    REQUIRE(!m->s.terminate, "the model has asked to terminate");
    m->s.mode = mode;
    m->s.set_since_step = false;
    return OK;
}

static Status terminate(Instance *m) {
    m->s.mode = TERMINATED;
    return check(m, IN_TERMINATE, m->s.time);
}

static inline bool past(double time, double limit) { return time - limit > 1e-12 * fabs(limit); }

/* Co-Simulation */

static inline bool above(Instance *m) {
#ifdef HAS_INDICATOR
    refresh(m);
    return V(indicator) > 0;
#else
    return true;
#endif
}

static inline void advance(Instance *m, double until) {
    if (model.advance) model.advance(m, until - m->s.time);
    m->s.time = until;
    m->s.stale = true;
}

/* Go to `end` or to the first event before it, and say whether there is an event. */
static inline bool advance_to_event(Instance *m, double end) {
    double until = m->s.next_time < end - TIME_SLACK ? m->s.next_time : end;
#ifdef HAS_INDICATOR
    bool side = above(m);
    State before = m->s;
    advance(m, until);
    if (above(m) != side) {
        for (double low = before.time, middle; middle = (low + until) / 2, low < middle && middle < until;) {
            m->s = before;
            advance(m, middle);
            *(above(m) == side ? &low : &until) = middle;
        }
        m->s = before;
        advance(m, until);
        return true;
    }
#else
    advance(m, until);
#endif
    return until >= m->s.next_time - TIME_SLACK || (model.completed && model.completed(m));
}

static inline Status do_step(Instance *m, double t, double h) {
    double end = t + h;
    REQUIRE(h > 0, "the step %g is not positive", h);
    REQUIRE(fabs(t - m->s.time) <= 1e-9 * h + 1e-13 * fabs(t),
            "the step begins at %.17g, but the model is at %.17g", t, m->s.time);
    REQUIRE(!past(end, m->s.stop), "the step to %.17g passes the stop time", end);
    REQUIRE(m->variable_step || !m->s.first_step || fabs(h - m->s.first_step) <= 1e-7 * h,
            "the step changes from %g to %g", m->s.first_step, h);
    REQUIRE(!m->s.event_due, "an event was not handled");
    REQUIRE(!m->s.terminate, "the model has asked to terminate");
    Status status = check(m, IN_STEP, end);
    if (status > WARNING) return status;
    m->s.first_step = h;
    m->s.set_since_step = false;
    while (advance_to_event(m, end)) {
        if (m->event_mode && (m->early_return || m->s.time == end)) {
            m->s.event_due = true;
            break;
        }
        update(m);
        if (m->s.terminate || m->s.time == end) break;
    }
    m->s.slopes[0] = m->s.slopes[1] = 0;
    return status;
}

/* Model Exchange */

static inline Status set_time(Instance *m, double time) {
    REQUIRE(!past(m->s.event_time, time), "the time %.17g lies before the last event", time);
    REQUIRE(!past(time, m->s.stop), "the time %.17g passes the stop time", time);
    m->s.uncompleted |= time != m->s.time;
    m->s.time = time;
    m->s.stale = true;
    return OK;
}

static size_t state_count(const Instance *m) {
    size_t count = 0;
    for (const Variable *v = variables; v < variables + VARIABLES; v++)
        if (v->state) count += size_of(m, v);
    return count;
}

/* Each state is followed in the table by its derivative. */
#define EACH_STATE(offset, statement)                                                   \
    if (count != state_count(m)) return report(m, ERROR, "the count of states is wrong"); \
    size_t k = 0;                                                                       \
    for (const Variable *v = variables; v < variables + VARIABLES; v++)                 \
        for (size_t i = 0; v->state && i < size_of(m, v); i++, k++) {                   \
            double *value = &m->s.values[v[offset].slot + i].real;                      \
            statement;                                                                  \
        }

static inline Status set_states(Instance *m, const double *x, size_t count) {
    EACH_STATE(0, *value = x[k]);
    m->s.stale = true;
    return OK;
}

static Status get_states(Instance *m, double *x, size_t count) {
    EACH_STATE(0, x[k] = *value);
    return OK;
}

static Status get_nominals(Instance *m, double *nominals, size_t count) {
    EACH_STATE(0, nominals[k] = 1);
    return OK;
}

static inline Status get_derivatives(Instance *m, double *derivatives, size_t count) {
    Status status = m->s.mode == CONTINUOUS ? check(m, IN_STEP, m->s.time) : OK;
    refresh(m);
    EACH_STATE(1, derivatives[k] = *value);
    return status;
}

static Status get_indicators(Instance *m, double *indicators, size_t count) {
    if (count != INDICATORS) return report(m, ERROR, "the count of indicators is wrong");
#ifdef HAS_INDICATOR
    refresh(m);
    indicators[0] = V(indicator);
#endif
    return OK;
}

static bool complete_step(Instance *m) {
    m->s.uncompleted = false;
    return model.completed && model.completed(m);
}

/* Saved states */

static Status save(Instance *m, State **state) {
    if (!m->saves_state) return report(m, ERROR, "this FMU cannot save its state");
    if (!*state) *state = malloc(sizeof **state);
    **state = m->s;
    return OK;
}

static Status restore(Instance *m, const State *state) {
    if (!state) return report(m, ERROR, "there is no state to restore");
    m->s = *state;
    return OK;
}

static Status release(State **state) {
    free(*state);
    *state = NULL;
    return OK;
}
