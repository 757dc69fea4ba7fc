/* Measures a computation in two parts, and reports them. */
#ifndef SRC_CLI_REPORT_H
#define SRC_CLI_REPORT_H

#include "mpc/cost.h"
#include "src/io/output_file.h"
#include "tacit/privacy.h"

typedef enum { PHASE_SETUP, PHASE_RUN, PHASES } phase;

typedef struct {
    phase current;
    double started; /* the current phase */
    mpc_cost spent; /* by this process, before the current phase */
    double seconds[PHASES];
    mpc_cost costs[PHASES];
    uint64_t peak_bytes;         /* resident, of the largest party */
    struct run_profile *profile; /* of PHASE_RUN; or NULL */
} cost_meter;

/* Starts in PHASE_SETUP. */
cost_meter meter_start(void);
/* Waits for all parties, so that nobody's work is timed as part of the next phase. */
bool meter_switch(cost_meter *meter, tacit_party *party, phase next);
/* Ends the last phase, and turns this party's costs into those of the computation. Peers learn its
 * peak memory only `with_peak`. */
bool meter_finish(cost_meter *meter, tacit_party *party, bool with_peak);

typedef struct {
    int64_t rows, batch, steps;
    int64_t resumed_steps; /* among those */
    bool simulated, trained;
    const tacit_privacy_report *privacy; /* or NULL */
} work_done;

bool report_write(output_file *file, tacit_party *party, const cost_meter *meter, work_done work);
void report_say_summary(const cost_meter *meter, int parties, work_done work);

#endif
