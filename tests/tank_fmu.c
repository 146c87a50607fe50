/* A tank as an FMU, for FMI 2 or with -DVERSION=3. It aborts on any call that the standard does not allow just then.
   With -DSINGLE it may be instantiated only once. Without, its reset is faulty, as that of many FMUs is. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { OK, WARNING, DISCARD, ERROR, FATAL };
enum { INSTANTIATED = 1, INITIALISING = 2, STEPPING = 4, STEP_FAILED = 8, TERMINATED = 16, BROKEN = 32, CORRUPTED = 64 };
enum { LEVEL, AREA, VALVE, PUMPS, DRAIN, COUNTDOWN, IS_HIGH, FAULT, TEMPERATURE, VARIABLES };
enum { FAILS = 1, DISCARDS, STOPS, IS_FATAL, CRASHES, HANGS };

#if VERSION == 2
#define FMI(name) fmi2##name
typedef int Truth;
typedef void (*Logger)(void *, const char *, int, const char *, const char *, ...);
#else
#define FMI(name) fmi3##name
typedef bool Truth;
typedef void (*Logger)(void *, int, const char *, const char *);
#endif

typedef struct { double values[VARIABLES], time; int stage; bool wants_to_stop; Logger log; } Tank;

static void during(Tank *tank, int stages) { if (!(tank->stage & stages)) abort(); }

static int fail(Tank *tank, const char *message) {
#if VERSION == 2
    tank->log(0, "tank", ERROR, "error", "%s", message);
#else
    tank->log(0, ERROR, "error", message);
#endif
    tank->stage = BROKEN;
    return ERROR;
}

static Tank *renewed(Tank *tank, Logger log) {
    *tank = (Tank){.values = {[LEVEL] = 0.25, [AREA] = 2, [TEMPERATURE] = 20.5}, .stage = INSTANTIATED, .log = log};
    return tank;
}

static Tank *made(Logger log) {
    static int instances;
#ifdef SINGLE
    if (instances++) abort();
#endif
    return renewed(malloc(sizeof(Tank)), log);
}

int FMI(Reset)(Tank *tank) {
    during(tank, ~CORRUPTED);
#ifdef SINGLE
    renewed(tank, tank->log);
#endif
    tank->stage = INSTANTIATED;
    return OK;
}

void FMI(FreeInstance)(Tank *tank) { during(tank, ~CORRUPTED); free(tank); }
int FMI(Terminate)(Tank *tank) { during(tank, STEPPING | STEP_FAILED); tank->stage = TERMINATED; return OK; }
int FMI(EnterInitializationMode)(Tank *tank) { during(tank, INSTANTIATED); tank->stage = INITIALISING; return OK; }

int FMI(ExitInitializationMode)(Tank *tank) {
    during(tank, INITIALISING);
    tank->stage = STEPPING;
    return tank->values[AREA] > 0 ? OK : fail(tank, "the area must be positive");
}

#define ACCESS(name, type) \
    int FMI(Get##name)(Tank *tank, const unsigned *which, size_t count, type *values) { \
        during(tank, INITIALISING | STEPPING | STEP_FAILED); \
        while (count--) values[count] = tank->values[which[count]]; \
        return OK; \
    } \
    int FMI(Set##name)(Tank *tank, const unsigned *which, size_t count, const type *values) { \
        while (count--) { \
            bool is_an_input = which[count] >= VALVE && which[count] <= DRAIN; \
            during(tank, is_an_input ? INITIALISING | STEPPING : INSTANTIATED | INITIALISING); \
            tank->values[which[count]] = values[count]; \
        } \
        return OK; \
    }

/* A fault strikes once the level is above 1.9. */
static int stepped(Tank *tank, double time, double seconds) {
    double *x = tank->values;
    during(tank, STEPPING);
    if (fabs(time - tank->time) > 1e-9) abort();
    tank->time = time + seconds;
    x[LEVEL] += seconds / x[AREA] * (x[VALVE] * (1 + x[PUMPS]) - (0.3 + 0.1 * x[DRAIN]) * x[LEVEL]);
    x[COUNTDOWN] -= 1, x[IS_HIGH] = x[LEVEL] > 1;
    switch (x[LEVEL] > 1.9 ? (int)x[FAULT] : 0) {
    case FAILS: return fail(tank, "it overflows");
    case DISCARDS: tank->stage = STEP_FAILED; return DISCARD;
    case STOPS: tank->stage = STEP_FAILED, tank->wants_to_stop = true; return VERSION == 2 ? DISCARD : OK;
    case IS_FATAL: tank->stage = CORRUPTED; return FATAL;
    case CRASHES: abort();
    case HANGS: sleep(1000);
    }
    return OK;
}

ACCESS(Boolean, Truth)
#if VERSION == 2
ACCESS(Real, double) ACCESS(Integer, int)
Tank *fmi2Instantiate(char *name, int kind, char *guid, char *resources, Logger *callbacks) { return made(*callbacks); }
int fmi2SetupExperiment(Tank *tank) { during(tank, INSTANTIATED); return OK; }
int fmi2DoStep(Tank *tank, double time, double seconds) { return stepped(tank, time, seconds); }
int fmi2GetBooleanStatus(Tank *tank, int kind, int *value) { *value = kind == 3 && tank->wants_to_stop; return OK; }
#else
ACCESS(Float64, double) ACCESS(Float32, float) ACCESS(Int32, int32_t) ACCESS(Int16, int16_t)
Tank *fmi3InstantiateCoSimulation(char *name, char *token, char *resources, bool visible, bool logs, bool has_events,
                                  bool returns_early, void *needed, size_t count, void *environment, Logger log) {
    return made(log);
}
int fmi3DoStep(Tank *tank, double time, double seconds, bool is_final, bool *event, bool *stops, bool *early, double *end) {
    int status = stepped(tank, time, seconds);
    *event = *early = false, *stops = tank->wants_to_stop, *end = tank->time;
    return status;
}
#endif
