/* What a test model sees of the shell. The builder writes variables.h from the model's table. */
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum { OK, WARNING, DISCARD, ERROR, FATAL } Status;
typedef enum { Float32, Float64, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64,
               Boolean, String, Binary, Enumeration, Clock } Type;
typedef enum { is_parameter, is_structuralParameter, is_input, is_output, is_local,
               is_independent } Causality;
typedef enum { is_constant, is_fixed, is_tunable, is_discrete, is_continuous } Variability;
typedef enum { INSTANTIATED = 1, CONFIGURATION = 2, INITIALIZATION = 4, EVENT = 8, CONTINUOUS = 16,
               STEP = 32, STEP_FAILED = 64, TERMINATED = 128, FAILED = 256 } Mode;
typedef enum { IN_STEP = 1, IN_INITIALISATION, IN_INSTANTIATION, IN_TERMINATE } Phase;

typedef struct {
    const char *name;
    Type type;
    Causality causality;
    Variability variability;
    bool exact, state;
    int slot;  /* its first place in `values`, or in `texts` */
    int rows;  /* its size is rows, times the value in the slot `sized_by` unless that is -1 */
    int sized_by;
    int clock; /* the slot of its clock, or -1 */
    double start;
} Variable;

#include "variables.h"

/* 64-bit integers are kept as such, every other number as a double. */
typedef union { double real; int64_t int64; uint64_t uint64; } Value;
typedef struct { size_t size; char bytes[256]; } Text;

/* All that saving a state copies. */
typedef struct {
    Mode mode;
    double time, stop, first_step, event_time, next_time;
    bool stale, set_since_step, unsettled, event_due, uncompleted, terminate, states_changed;
    double slopes[2];           /* the first two derivatives of the input u */
    double due;                 /* when a countdown clock must tick */
    int interval_news;          /* fmi3IntervalQualifier of that clock */
    double scratch[3];          /* the model's own */
    Value values[SLOTS];
    Text texts[TEXTS + 1];
} State;

typedef struct {
    State s;
    int fmi;
    bool cs, event_mode, early_return;
    int strict, has_cs, has_me, saves_state, variable_step, once, interpolates, has_event_mode,
        needs_completed;
    char name[256], resources[4096], token[1024];
    const char *function; /* the FMI function that is running */
    void *environment;
    void (*logger)(void);
} Instance;

/* Every hook may be absent. */
typedef struct {
    void (*calculate)(Instance *);                       /* outputs, derivatives, indicator */
    void (*advance)(Instance *, double h);               /* the exact solution over h */
    void (*event)(Instance *);                           /* update the discrete states */
    bool (*completed)(Instance *);                       /* ask for a step event? */
    Status (*check)(Instance *, Phase, double until);    /* a chance to fail */
    Status (*tick)(Instance *, int slot);                /* an input clock is set */
    void (*entered_event)(Instance *);
} Model;

#define V(name) (m->s.values[slot_##name].real)
#define ELEMENT(name, index) (m->s.values[slot_##name + (index)].real)
#define TEXT(name) (m->s.texts[slot_##name])
#define TIME_SLACK 1e-9

static Status report(Instance *m, Status status, const char *format, ...);
