/* The FMI 2 functions. */
#include "fmi2FunctionTypes.h"

API const char *fmi2GetTypesPlatform(void) { return "default"; }
API const char *fmi2GetVersion(void) { return "2.0"; }
API Status fmi2SetDebugLogging(Instance *m) { ALLOW(ANY); return OK; }

API Instance *fmi2Instantiate(const char *name, int type, const char *guid, const char *uri,
                              const fmi2CallbackFunctions *callbacks) {
    Instance given = {.fmi = 2, .cs = type == fmi2CoSimulation,
                      .environment = callbacks->componentEnvironment,
                      .logger = (void (*)(void))callbacks->logger};
    if (!uri || strncmp(uri, "file:", 5) || strchr(uri, ' ')) {
        report(&given, ERROR, "the resource location is no URI");
        return NULL;
    }
    size_t length = 0;
    for (uri += strncmp(uri, "file://", 7) ? 5 : 7; *uri && length < 4000; uri++) {
        unsigned byte = (unsigned char)*uri;
        if (byte == '%' && sscanf(uri + 1, "%2x", &byte) == 1) uri += 2;
        given.resources[length++] = byte;
    }
    given.resources[length] = '/';
    Instance *m = instantiate(given, name, guid);
    if (m) m->s.time = NAN; /* until the experiment is set up */
    return m;
}

API void fmi2FreeInstance(Instance *m) { free_instance(m); }

API Status fmi2SetupExperiment(Instance *m, int has_tolerance, double tolerance, double start,
                               int has_stop, double stop) {
    ALLOW(INSTANTIATED);
    m->s.time = start;
    m->s.stop = has_stop ? stop : INFINITY;
    return OK;
}

API Status fmi2EnterInitializationMode(Instance *m) {
    ALLOW(INSTANTIATED);
    REQUIRE(!isnan(m->s.time), "the experiment was not set up");
    m->s.mode = INITIALIZATION;
    return OK;
}

API Status fmi2ExitInitializationMode(Instance *m) { ALLOW(INITIALIZATION); return exit_initialization(m); }
API Status fmi2Terminate(Instance *m) { ALLOW(RUNNING); return terminate(m); }
API Status fmi2Reset(Instance *m) { ALLOW(ANY); set_starts(m); m->s.time = NAN; return OK; }

#define VALUES2(type) Instance *m, const unsigned *references, size_t count, type *values
#define NUMBERS2(name, kind, type)                                                            \
    API Status fmi2Get##name(VALUES2(type)) { size_t total = count; GET_NUMBERS(kind, real); } \
    API Status fmi2Set##name(VALUES2(type)) { size_t total = count; SET_NUMBERS(kind, real); }
NUMBERS2(Real, Float64, double)
NUMBERS2(Integer, Int32, int)
NUMBERS2(Boolean, Boolean, int)
API Status fmi2GetString(VALUES2(const char *)) { size_t total = count; GET_STRINGS; }
API Status fmi2SetString(VALUES2(const char *)) { size_t total = count; SET_STRINGS; }

API Status fmi2GetFMUstate(Instance *m, State **state) { ALLOW(ANY); return save(m, state); }
API Status fmi2SetFMUstate(Instance *m, State *state) { ALLOW(ANY); return restore(m, state); }
API Status fmi2FreeFMUstate(Instance *m, State **state) { ALLOW(ANY); return release(state); }

API Status fmi2EnterEventMode(Instance *m) { ALLOW(ME_ONLY(EVENT | CONTINUOUS)); return enter_event_mode(m); }
API Status fmi2EnterContinuousTimeMode(Instance *m) { ALLOW(EVENT); return leave_event_mode(m, CONTINUOUS); }
API Status fmi2SetTime(Instance *m, double time) { ALLOW(EVENT | CONTINUOUS); return set_time(m, time); }

API Status fmi2NewDiscreteStates(Instance *m, fmi2EventInfo *info) {
    ALLOW(EVENT);
    update(m);
    *info = (fmi2EventInfo){m->s.unsettled, m->s.terminate, false, m->s.states_changed,
                            isfinite(m->s.next_time), m->s.next_time};
    return OK;
}

API Status fmi2CompletedIntegratorStep(Instance *m, int final, int *event, int *stop) {
    ALLOW(CONTINUOUS);
    *event = complete_step(m);
    *stop = false;
    return OK;
}

#define VECTOR(name, modes, action) \
    API Status name(Instance *m, double *x, size_t n) { ALLOW(ME_ONLY(modes)); return action(m, x, n); }
VECTOR(fmi2SetContinuousStates, CONTINUOUS, set_states)
VECTOR(fmi2GetContinuousStates, READABLE, get_states)
VECTOR(fmi2GetDerivatives, READABLE, get_derivatives)
VECTOR(fmi2GetEventIndicators, READABLE, get_indicators)
VECTOR(fmi2GetNominalsOfContinuousStates, ANY, get_nominals)

API Status fmi2SetRealInputDerivatives(Instance *m, const unsigned *references, size_t count,
                                       const int *orders, const double *values) {
    ALLOW(INSTANTIATED | INITIALIZATION | STEP);
    if (!m->interpolates) return report(m, ERROR, "this FMU cannot interpolate inputs");
    for (size_t k = 0; k < count; k++) {
        const Variable *v;
        TRY(find(m, references[k], Float64, &v));
        if (v->causality != is_input || orders[k] < 1 || orders[k] > 2)
            return report(m, ERROR, "%s takes no derivative of order %d", v->name, orders[k]);
        m->s.slopes[orders[k] - 1] = values[k];
    }
    return OK;
}

API Status fmi2DoStep(Instance *m, double t, double h) {
    ALLOW(STEP);
    Status status = do_step(m, t, h);
    if (status <= WARNING && m->s.terminate) status = DISCARD;
    if (status == DISCARD) m->s.mode = STEP_FAILED;
    return status;
}

#define QUERYABLE (STEP | STEP_FAILED | TERMINATED)
API Status fmi2GetRealStatus(Instance *m, int kind, double *value) {
    ALLOW(QUERYABLE);
    *value = m->s.time;
    return kind == fmi2LastSuccessfulTime ? OK : DISCARD;
}

API Status fmi2GetBooleanStatus(Instance *m, int kind, int *value) {
    ALLOW(QUERYABLE);
    *value = m->s.terminate;
    return kind == fmi2Terminated ? OK : DISCARD;
}

UNSUPPORTED(fmi2SerializedFMUstateSize)
UNSUPPORTED(fmi2SerializeFMUstate)
UNSUPPORTED(fmi2DeSerializeFMUstate)
UNSUPPORTED(fmi2GetDirectionalDerivative)
UNSUPPORTED(fmi2GetRealOutputDerivatives)
UNSUPPORTED(fmi2CancelStep)
UNSUPPORTED(fmi2GetStatus)
UNSUPPORTED(fmi2GetIntegerStatus)
UNSUPPORTED(fmi2GetStringStatus)
