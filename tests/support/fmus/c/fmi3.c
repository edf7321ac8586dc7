/* The FMI 3 functions. */

API const char *fmi3GetVersion(void) { return "3.0"; }
API Status fmi3SetDebugLogging(Instance *m) { ALLOW(ANY); return OK; }

static Instance *instantiate3(Instance given, const char *name, const char *token, const char *path) {
    given.fmi = 3;
    snprintf(given.resources, sizeof given.resources, "%s", path ? path : "");
    return instantiate(given, name, token);
}

API Instance *fmi3InstantiateModelExchange(const char *name, const char *token, const char *path,
        bool visible, bool logging, void *environment, void (*logger)(void)) {
    return instantiate3((Instance){.environment = environment, .logger = logger}, name, token, path);
}

API Instance *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *path,
        bool visible, bool logging, bool event_mode, bool early_return, const unsigned *required,
        size_t count, void *environment, void (*logger)(void)) {
    Instance given = {.cs = true, .event_mode = event_mode, .early_return = early_return,
                      .environment = environment, .logger = logger};
    return instantiate3(given, name, token, path);
}

API Instance *fmi3InstantiateScheduledExecution(void) { return NULL; }
API void fmi3FreeInstance(Instance *m) { free_instance(m); }

API Status fmi3EnterConfigurationMode(Instance *m) {
    ALLOW(INSTANTIATED);
    bool structural = false;
    for (int i = 0; i < VARIABLES; i++) structural |= variables[i].sized_by >= 0;
    REQUIRE(structural, "there are no structural parameters to configure");
    m->s.mode = CONFIGURATION;
    return OK;
}

API Status fmi3ExitConfigurationMode(Instance *m) {
    ALLOW(CONFIGURATION);
    for (const Variable *v = variables; v < variables + VARIABLES; v++) {
        if (v->sized_by < 0) continue;
        if (size_of(m, v) > v->rows * MOST_COLUMNS) return report(m, ERROR, "%s is too large", v->name);
        /* The standard leaves a resized array undefined. */
        for (size_t i = 0; i < size_of(m, v); i++) m->s.values[v->slot + i].real = NAN;
    }
    m->s.mode = INSTANTIATED;
    return OK;
}

API Status fmi3EnterInitializationMode(Instance *m, bool has_tolerance, double tolerance,
                                       double start, bool has_stop, double stop) {
    ALLOW(INSTANTIATED);
    m->s.time = start;
    m->s.stop = has_stop ? stop : INFINITY;
    m->s.mode = INITIALIZATION;
    return OK;
}

API Status fmi3ExitInitializationMode(Instance *m) { ALLOW(INITIALIZATION); return exit_initialization(m); }
API Status fmi3Terminate(Instance *m) { ALLOW(RUNNING); return terminate(m); }
API Status fmi3Reset(Instance *m) { ALLOW(ANY); set_starts(m); return OK; }

#define REFERENCES Instance *m, const unsigned *references, size_t count
#define NUMBERS3(kind, type, member)                                                          \
    API Status fmi3Get##kind(REFERENCES, type *values, size_t total) { GET_NUMBERS(kind, member); } \
    API Status fmi3Set##kind(REFERENCES, type *values, size_t total) { SET_NUMBERS(kind, member); }
NUMBERS3(Float32, float, real)
NUMBERS3(Float64, double, real)
NUMBERS3(Int8, int8_t, real)
NUMBERS3(UInt8, uint8_t, real)
NUMBERS3(Int16, int16_t, real)
NUMBERS3(UInt16, uint16_t, real)
NUMBERS3(Int32, int32_t, real)
NUMBERS3(UInt32, uint32_t, real)
NUMBERS3(Int64, int64_t, int64)
NUMBERS3(UInt64, uint64_t, uint64)
NUMBERS3(Boolean, bool, real)
API Status fmi3GetString(REFERENCES, const char **values, size_t total) { GET_STRINGS; }
API Status fmi3SetString(REFERENCES, const char **values, size_t total) { SET_STRINGS; }

API Status fmi3GetBinary(REFERENCES, size_t *sizes, const char **values, size_t total) {
    ALLOW(ANY);
    EACH_ELEMENT(readable, Binary, sizes[k] = m->s.texts[slot].size; values[k] = m->s.texts[slot].bytes);
}

API Status fmi3SetBinary(REFERENCES, const size_t *sizes, const char **values, size_t total) {
    ALLOW(ANY);
    EACH_ELEMENT(writable, Binary, TRY(store(m, slot, values[k], sizes[k])));
}

API Status fmi3GetClock(REFERENCES, bool *values) {
    ALLOW(EVENT);
    size_t total = count;
    EACH_ELEMENT(readable, Clock, REQUIRE(v->causality == is_output, "%s is no output", v->name);
                 values[k] = m->s.values[slot].real);
}

API Status fmi3SetClock(REFERENCES, const bool *values) {
    ALLOW(EVENT);
    size_t total = count;
    m->s.unsettled = true;
    EACH_ELEMENT(writable, Clock, if (values[k]) TRY(model.tick(m, slot));
                 m->s.values[slot].real = values[k]);
}

#ifdef HAS_CLOCKS
API Status fmi3GetIntervalDecimal(REFERENCES, double *intervals, int *qualifiers) {
    ALLOW(INITIALIZATION | EVENT);
    size_t total = count;
    EACH_ELEMENT(find, Clock, TRY(interval(m, slot, &intervals[k], &qualifiers[k])));
}

API Status fmi3GetShiftDecimal(REFERENCES, double *shifts) {
    ALLOW(INITIALIZATION | EVENT);
    size_t total = count;
    EACH_ELEMENT(find, Clock, shifts[k] = 0);
}
#else
UNSUPPORTED(fmi3GetIntervalDecimal)
UNSUPPORTED(fmi3GetShiftDecimal)
#endif

API Status fmi3GetFMUState(Instance *m, State **state) { ALLOW(ANY); return save(m, state); }
API Status fmi3SetFMUState(Instance *m, State *state) { ALLOW(ANY); return restore(m, state); }
API Status fmi3FreeFMUState(Instance *m, State **state) { ALLOW(ANY); return release(state); }

API Status fmi3EnterEventMode(Instance *m) {
    ALLOW(m->event_mode ? STEP : CONTINUOUS);
    return enter_event_mode(m);
}

API Status fmi3UpdateDiscreteStates(Instance *m, bool *again, bool *stop, bool *nominals_changed,
                                    bool *states_changed, bool *timed, double *next_time) {
    ALLOW(EVENT);
    update(m);
    *again = m->s.unsettled;
    *stop = m->s.terminate;
    *nominals_changed = false;
    *states_changed = m->s.states_changed;
    *timed = isfinite(*next_time = m->s.next_time);
    return OK;
}

API Status fmi3EnterContinuousTimeMode(Instance *m) { ALLOW(ME_ONLY(EVENT)); return leave_event_mode(m, CONTINUOUS); }
API Status fmi3EnterStepMode(Instance *m) { ALLOW(m->cs ? EVENT : 0); return leave_event_mode(m, STEP); }
API Status fmi3SetTime(Instance *m, double time) { ALLOW(ME_ONLY(EVENT | CONTINUOUS)); return set_time(m, time); }

API Status fmi3CompletedIntegratorStep(Instance *m, bool final, bool *event, bool *stop) {
    ALLOW(CONTINUOUS);
    *event = complete_step(m);
    *stop = false;
    return OK;
}

VECTOR(fmi3SetContinuousStates, CONTINUOUS, set_states)
VECTOR(fmi3GetContinuousStates, READABLE, get_states)
VECTOR(fmi3GetContinuousStateDerivatives, READABLE, get_derivatives)
VECTOR(fmi3GetEventIndicators, READABLE, get_indicators)
VECTOR(fmi3GetNominalsOfContinuousStates, READABLE, get_nominals)

API Status fmi3GetNumberOfEventIndicators(Instance *m, size_t *n) { ALLOW(ME_ONLY(ANY)); *n = INDICATORS; return OK; }
API Status fmi3GetNumberOfContinuousStates(Instance *m, size_t *n) { ALLOW(ME_ONLY(ANY)); *n = state_count(m); return OK; }

API Status fmi3DoStep(Instance *m, double t, double h, bool final, bool *event, bool *stop,
                      bool *early, double *reached) {
    ALLOW(STEP);
    Status status = do_step(m, t, h);
    if (status > WARNING) return status;
    *event = m->s.event_due;
    *stop = m->s.terminate;
    *reached = m->s.time;
    *early = m->early_return && m->s.time < t + h;
    return status;
}

UNSUPPORTED(fmi3GetNumberOfVariableDependencies)
UNSUPPORTED(fmi3GetVariableDependencies)
UNSUPPORTED(fmi3SerializedFMUStateSize)
UNSUPPORTED(fmi3SerializeFMUState)
UNSUPPORTED(fmi3DeserializeFMUState)
UNSUPPORTED(fmi3GetDirectionalDerivative)
UNSUPPORTED(fmi3GetAdjointDerivative)
UNSUPPORTED(fmi3GetIntervalFraction)
UNSUPPORTED(fmi3GetShiftFraction)
UNSUPPORTED(fmi3SetIntervalDecimal)
UNSUPPORTED(fmi3SetIntervalFraction)
UNSUPPORTED(fmi3SetShiftDecimal)
UNSUPPORTED(fmi3SetShiftFraction)
UNSUPPORTED(fmi3EvaluateDiscreteStates)
UNSUPPORTED(fmi3GetOutputDerivatives)
UNSUPPORTED(fmi3ActivateModelPartition)
