/* A sampled controller as a Co-Simulation FMU of FMI 2 or 3. Compile this file alone.
 *
 * data.h holds the sizes and numbers, and law.h the function
 * block(t, y, state, weights) -> (u, next state, again).
 *
 * Sample k is at start + k * period. Read at that instant, the controller answers from its current
 * inputs and changes nothing. The step that leaves the instant commits the sample, and its
 * outputs hold until the next. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "data.h"

#define CASADI_CODEGEN_PREFIX
#define CASADI_SYMBOL_EXPORT static
#include "law.h"

#if FMI_VERSION == 2
#include "fmi2Functions.h"
#define FMI(name) fmi2##name
#define STATE(verb) fmi2##verb##FMUstate
typedef fmi2Component Handle;
typedef fmi2CallbackLogger Logger;
#else
#include "fmi3Functions.h"
#define FMI(name) fmi3##name
#define STATE(verb) fmi3##verb##FMUState
typedef fmi3Instance Handle;
typedef fmi3LogMessageCallback Logger;
#endif

typedef FMI(Status) Status;
typedef FMI(ValueReference) Reference;
typedef FMI(Boolean) Flag;

/* All that a saved state holds. */
typedef struct {
    char token[sizeof TOKEN];
    char answered; /* the outputs and `next` belong to the coming sample and the current inputs */
    char failed;
    double start;
    double samples;          /* committed so far */
    double values[N_VALUES]; /* inputs, outputs, weights, time */
    double state[N_STATES + 1];
    double next[N_STATES + 1];
} Memory;

typedef struct {
    Memory memory;
    Logger log;
    void *environment;
    char name[256];
    int slot;
    double repeated[N_STATES + 1];
    const double *arg[SZ_ARG];
    double *res[SZ_RES];
    casadi_int iw[SZ_IW + 1];
    double w[SZ_W + 1];
} Controller;

#define OUTPUTS(m) ((m)->values + N_INPUTS)
#define WEIGHTS(m) (OUTPUTS(m) + N_OUTPUTS)
#define TIME(m) ((m)->values[N_VALUES - 1])

static Status fail(Controller *c, const char *message) {
#if FMI_VERSION == 2
    if (c->log) c->log(c->environment, c->name, fmi2Error, "logStatusError", message);
#else
    if (c->log) c->log(c->environment, fmi3Error, "logStatusError", message);
#endif
    return FMI(Error);
}

/* ---- Sampling ---- */

static double coming_sample(const Memory *m) {
    return m->start + m->samples * PERIOD_NUMERATOR / PERIOD_DENOMINATOR;
}

/* Times this close are one instant. A master that adds up its steps drifts as it goes. */
static double slack(const Memory *m) {
    double share = fmin(1e-6 + 1e-9 * m->samples, 0.25);
    return share * PERIOD_NUMERATOR / PERIOD_DENOMINATOR + 1e-15 * fabs(m->start);
}

static void answer(Controller *c) {
    Memory *m = &c->memory;
    double t = coming_sample(m), again = 1;
    if (m->answered) return;
    m->failed = 0;
    memcpy(m->next, m->state, sizeof m->next);
    for (long call = 0; again != 0 && !m->failed; call++) {
        memcpy(c->repeated, m->next, sizeof m->next);
        c->arg[0] = &t, c->arg[1] = m->values, c->arg[2] = c->repeated, c->arg[3] = WEIGHTS(m);
        c->res[0] = OUTPUTS(m), c->res[1] = m->next, c->res[2] = &again;
        m->failed = call == MOST_REPEATS || block(c->arg, c->res, c->iw, c->w, c->slot);
    }
    for (int i = 0; m->failed && i < N_OUTPUTS; i++) OUTPUTS(m)[i] = NAN;
    m->answered = 1;
}

static Status advance(Controller *c, double time, double step) {
    Memory *m = &c->memory;
    char message[160];
    if (!(step > 0 && isfinite(step))) return fail(c, "The step must be positive and finite.");
    if (!(fabs(time - TIME(m)) <= slack(m)))
        return fail(c, "The step does not start where the last one ended.");
    while (coming_sample(m) < time + step - slack(m)) {
        int finite = 1;
        answer(c);
        for (int i = 0; i < N_OUTPUTS; i++) finite = finite && isfinite(OUTPUTS(m)[i]);
        if (m->failed || !finite) {
            snprintf(message, sizeof message, "At t = %.9g s, %s.", coming_sample(m),
                     m->failed ? "the control law did not finish" : "an output is not finite");
            return fail(c, message);
        }
        memcpy(m->state, m->next, sizeof m->state);
        m->samples += 1;
        m->answered = 0;
    }
    TIME(m) = time + step;
    return FMI(OK);
}

/* ---- Life cycle ---- */

Status FMI(Reset)(Handle handle) {
    Memory *m = &((Controller *)handle)->memory;
    memset(m, 0, sizeof *m);
    memcpy(m->token, TOKEN, sizeof TOKEN);
    memcpy(m->values, STARTS, sizeof m->values);
    memcpy(m->state, FIRST_STATE, sizeof m->state);
    return FMI(OK);
}

static Status start_at(Controller *c, double time) {
    c->memory.start = TIME(&c->memory) = time;
    c->memory.answered = 0;
    return FMI(OK);
}

static Controller *create(const char *name, const char *token, Logger log, void *environment) {
    Controller *c = calloc(1, sizeof *c);
    if (!c) return NULL;
    c->log = log;
    c->environment = environment;
    snprintf(c->name, sizeof c->name, "%s", name ? name : "");
    if (!token || strcmp(token, TOKEN)) {
        fail(c, "The model description belongs to another binary.");
        free(c);
        return NULL;
    }
    block_incref();
    c->slot = block_checkout();
    FMI(Reset)(c);
    return c;
}

void FMI(FreeInstance)(Handle handle) {
    if (!handle) return;
    block_release(((Controller *)handle)->slot);
    block_decref();
    free(handle);
}

const char *FMI(GetVersion)(void) { return FMI(Version); }
Status FMI(SetDebugLogging)(Handle c, Flag on, size_t n, const FMI(String) k[]) { return FMI(OK); }
Status FMI(ExitInitializationMode)(Handle c) { return FMI(OK); }
Status FMI(Terminate)(Handle c) { return FMI(OK); }

/* ---- Values ---- */

static int is_output(Reference r) { return r >= N_INPUTS && r < N_INPUTS + N_OUTPUTS; }

/* Check a request, and bring the outputs up to date if it reads one at a sample instant. */
static Status admit(Controller *c, const Reference r[], size_t n, size_t count, char type, int set) {
    Memory *m = &c->memory;
    for (size_t i = 0; i < n; i++) {
        if (r[i] >= N_VARIABLES || TYPES[r[i]] != type)
            return fail(c, "No variable of that type has that value reference.");
        if (set && (is_output(r[i]) || r[i] == N_VARIABLES - 1))
            return fail(c, "Only inputs and parameters can be set.");
        if (is_output(r[i]) && coming_sample(m) <= TIME(m) + slack(m)) answer(c);
        count -= PLACES[r[i] + 1] - PLACES[r[i]];
    }
    return count ? fail(c, "The number of values does not fit the variables.") : FMI(OK);
}

static void store(Memory *m, size_t place, double value) {
    if (m->values[place] != value) m->answered = 0;
    m->values[place] = value;
}

#if FMI_VERSION == 2
#define WITH_COUNT
#define COUNT n
#else
#define WITH_COUNT , size_t count
#define COUNT count
#endif

/* `code` marks the type in TYPES; no variable has the code 0. */
#define ACCESS(Type, code)                                                                     \
    Status FMI(Get##Type)(Handle c, const Reference r[], size_t n, FMI(Type) v[] WITH_COUNT) { \
        if (admit(c, r, n, COUNT, code, 0) != FMI(OK)) return FMI(Error);                      \
        for (size_t i = 0; i < n; i++)                                                         \
            for (size_t at = PLACES[r[i]]; at < PLACES[r[i] + 1]; at++)                        \
                *v++ = (FMI(Type))((Controller *)c)->memory.values[at];                        \
        return FMI(OK);                                                                        \
    }                                                                                          \
    Status FMI(Set##Type)(Handle c, const Reference r[], size_t n,                             \
                          const FMI(Type) v[] WITH_COUNT) {                                    \
        if (admit(c, r, n, COUNT, code, 1) != FMI(OK)) return FMI(Error);                      \
        for (size_t i = 0; i < n; i++)                                                         \
            for (size_t at = PLACES[r[i]]; at < PLACES[r[i] + 1]; at++)                        \
                store(&((Controller *)c)->memory, at, (double)*v++);                           \
        return FMI(OK);                                                                        \
    }

ACCESS(Boolean, 'B')

Status FMI(GetString)(Handle c, const Reference r[], size_t n, FMI(String) v[] WITH_COUNT) {
    return admit(c, r, n, COUNT, 0, 0);
}

Status FMI(SetString)(Handle c, const Reference r[], size_t n, const FMI(String) v[] WITH_COUNT) {
    return admit(c, r, n, COUNT, 0, 1);
}

/* ---- Saved states ---- */

static Status save(Controller *c, const void *memory, void **saved) {
    if (!*saved && !(*saved = malloc(sizeof(Memory)))) return fail(c, "There is no memory left.");
    memcpy(*saved, memory, sizeof(Memory));
    return FMI(OK);
}

Status STATE(Get)(Handle c, void **saved) { return save(c, &((Controller *)c)->memory, saved); }

Status STATE(Set)(Handle c, void *saved) {
    if (!saved) return fail(c, "There is no state to restore.");
    memcpy(&((Controller *)c)->memory, saved, sizeof(Memory));
    return FMI(OK);
}

Status STATE(Free)(Handle c, void **saved) {
    if (saved) free(*saved), *saved = NULL;
    return FMI(OK);
}

Status STATE(Serialize)(Handle c, void *saved, FMI(Byte) bytes[], size_t size) {
    if (!saved || size < sizeof(Memory)) return fail(c, "There is no state, or no room for it.");
    memcpy(bytes, saved, sizeof(Memory));
    return FMI(OK);
}

static Status deserialize(Controller *c, const void *bytes, size_t size, void **saved) {
    if (size < sizeof(Memory) || memcmp(bytes, TOKEN, sizeof TOKEN))
        return fail(c, "These bytes are not a state of this FMU.");
    *saved = NULL;
    return save(c, bytes, saved);
}

/* ---- What the versions spell differently, and what FMI wants exported although unsupported ---- */

#define UNSUPPORTED(name, ...) \
    Status FMI(name)(__VA_ARGS__) { return fail(c, #name " is not supported."); }
#define REFERENCES Handle c, const Reference r[], size_t n

#if FMI_VERSION == 2

Handle fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                       const fmi2CallbackFunctions *host, Flag visible, Flag logging) {
    if (type != fmi2CoSimulation || !host) return NULL;
    return create(name, guid, host->logger, host->componentEnvironment);
}

Status fmi2SetupExperiment(Handle c, Flag has_tolerance, double tolerance, double start,
                           Flag has_stop, double stop) {
    return start_at(c, start);
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
Status fmi2EnterInitializationMode(Handle c) { return fmi2OK; }
Status fmi2DoStep(Handle c, double time, double step, Flag final) { return advance(c, time, step); }

Status fmi2SerializedFMUstateSize(Handle c, void *saved, size_t *size) {
    *size = sizeof(Memory);
    return fmi2OK;
}

Status fmi2DeSerializeFMUstate(Handle c, const fmi2Byte bytes[], size_t size, void **saved) {
    return deserialize(c, bytes, size, saved);
}

ACCESS(Real, 'F')
ACCESS(Integer, 'I')

/* Discard says that the status is not available. */
Status fmi2GetStatus(Handle c, const fmi2StatusKind kind, Status *v) { return fmi2Discard; }
Status fmi2GetRealStatus(Handle c, const fmi2StatusKind kind, double *v) { return fmi2Discard; }
Status fmi2GetIntegerStatus(Handle c, const fmi2StatusKind kind, int *v) { return fmi2Discard; }
Status fmi2GetBooleanStatus(Handle c, const fmi2StatusKind kind, Flag *v) { return fmi2Discard; }
Status fmi2GetStringStatus(Handle c, const fmi2StatusKind k, fmi2String *v) { return fmi2Discard; }

UNSUPPORTED(CancelStep, Handle c)
UNSUPPORTED(SetRealInputDerivatives, REFERENCES, const int order[], const double v[])
UNSUPPORTED(GetRealOutputDerivatives, REFERENCES, const int order[], double v[])
UNSUPPORTED(GetDirectionalDerivative, REFERENCES, const Reference known[], size_t m,
            const double seed[], double v[])

#else

#define INSTANCE fmi3String name, fmi3String token, fmi3String resources, Flag visible, Flag logging

Handle fmi3InstantiateCoSimulation(INSTANCE, Flag events, Flag early, const Reference r[], size_t n,
                                   void *environment, Logger log,
                                   fmi3IntermediateUpdateCallback update) {
    return events ? NULL : create(name, token, log, environment);
}

Handle fmi3InstantiateModelExchange(INSTANCE, void *environment, Logger log) { return NULL; }

Handle fmi3InstantiateScheduledExecution(INSTANCE, void *environment, Logger log,
                                         fmi3ClockUpdateCallback update,
                                         fmi3LockPreemptionCallback lock,
                                         fmi3UnlockPreemptionCallback unlock) {
    return NULL;
}

Status fmi3EnterInitializationMode(Handle c, Flag has_tolerance, double tolerance, double start,
                                   Flag has_stop, double stop) {
    return start_at(c, start);
}

Status fmi3DoStep(Handle c, double time, double step, Flag final, Flag *event, Flag *terminate,
                  Flag *early, double *reached) {
    *event = *terminate = *early = fmi3False;
    *reached = time + step;
    return advance(c, time, step);
}

Status fmi3SerializedFMUStateSize(Handle c, void *saved, size_t *size) {
    *size = sizeof(Memory);
    return fmi3OK;
}

Status fmi3DeserializeFMUState(Handle c, const fmi3Byte bytes[], size_t size, void **saved) {
    return deserialize(c, bytes, size, saved);
}

ACCESS(Float64, 'F')
ACCESS(Int32, 'I')
ACCESS(Float32, 0)
ACCESS(Int8, 0)
ACCESS(UInt8, 0)
ACCESS(Int16, 0)
ACCESS(UInt16, 0)
ACCESS(UInt32, 0)
ACCESS(Int64, 0)
ACCESS(UInt64, 0)

#define DERIVATIVE \
    REFERENCES, const Reference known[], size_t m, const double seed[], size_t k, double v[], size_t l

UNSUPPORTED(GetBinary, REFERENCES, size_t sizes[], fmi3Binary v[], size_t m)
UNSUPPORTED(SetBinary, REFERENCES, const size_t sizes[], const fmi3Binary v[], size_t m)
UNSUPPORTED(GetClock, REFERENCES, fmi3Clock v[])
UNSUPPORTED(SetClock, REFERENCES, const fmi3Clock v[])
UNSUPPORTED(GetIntervalDecimal, REFERENCES, double v[], fmi3IntervalQualifier q[])
UNSUPPORTED(GetIntervalFraction, REFERENCES, fmi3UInt64 a[], fmi3UInt64 b[],
            fmi3IntervalQualifier q[])
UNSUPPORTED(GetShiftDecimal, REFERENCES, double v[])
UNSUPPORTED(GetShiftFraction, REFERENCES, fmi3UInt64 a[], fmi3UInt64 b[])
UNSUPPORTED(SetIntervalDecimal, REFERENCES, const double v[])
UNSUPPORTED(SetIntervalFraction, REFERENCES, const fmi3UInt64 a[], const fmi3UInt64 b[])
UNSUPPORTED(SetShiftDecimal, REFERENCES, const double v[])
UNSUPPORTED(SetShiftFraction, REFERENCES, const fmi3UInt64 a[], const fmi3UInt64 b[])
UNSUPPORTED(GetOutputDerivatives, REFERENCES, const fmi3Int32 orders[], double v[], size_t m)
UNSUPPORTED(GetDirectionalDerivative, DERIVATIVE)
UNSUPPORTED(GetAdjointDerivative, DERIVATIVE)
UNSUPPORTED(GetNumberOfVariableDependencies, Handle c, Reference r, size_t *n)
UNSUPPORTED(GetVariableDependencies, Handle c, Reference r, size_t a[], Reference known[],
            size_t b[], fmi3DependencyKind kinds[], size_t n)
UNSUPPORTED(EnterConfigurationMode, Handle c)
UNSUPPORTED(ExitConfigurationMode, Handle c)
UNSUPPORTED(EnterEventMode, Handle c)
UNSUPPORTED(EnterStepMode, Handle c)
UNSUPPORTED(EnterContinuousTimeMode, Handle c)
UNSUPPORTED(EvaluateDiscreteStates, Handle c)
UNSUPPORTED(UpdateDiscreteStates, Handle c, Flag *again, Flag *terminate, Flag *nominals,
            Flag *states, Flag *timed, double *next)
UNSUPPORTED(CompletedIntegratorStep, Handle c, Flag final, Flag *event, Flag *terminate)
UNSUPPORTED(SetTime, Handle c, double time)
UNSUPPORTED(SetContinuousStates, Handle c, const double v[], size_t n)
UNSUPPORTED(GetContinuousStates, Handle c, double v[], size_t n)
UNSUPPORTED(GetContinuousStateDerivatives, Handle c, double v[], size_t n)
UNSUPPORTED(GetNominalsOfContinuousStates, Handle c, double v[], size_t n)
UNSUPPORTED(GetEventIndicators, Handle c, double v[], size_t n)
UNSUPPORTED(GetNumberOfEventIndicators, Handle c, size_t *n)
UNSUPPORTED(GetNumberOfContinuousStates, Handle c, size_t *n)
UNSUPPORTED(ActivateModelPartition, Handle c, Reference clock, double time)

#endif
