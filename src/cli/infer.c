#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/cli/commands.h"
#include "src/cli/deliveries.h"
#include "src/cli/overwrites.h"
#include "src/cli/report.h"
#include "src/cli/supervisor.h"
#include "src/cli/terminal.h"
#include "src/tensor/runtime.h"

typedef struct {
    const settings *given;
    tacit_party *party;
    bool speaks; /* for all parties: the bar, notes, the summary and the report */
    cost_meter meter;
    fed_model fed;
    deliveries outputs;
    output_file *report;
    batch_plan plan;
    progress_bar bar;
} inference;

static void describe_owners(FILE *lines, const char *flag_name, const file_argument *files,
                            size_t count) {
    fputs(flag_name, lines);
    for (size_t i = 0; i < count; i++) {
        if (files[i].owner == TACIT_ALL) {
            fputs(" @all", lines);
        } else {
            fprintf(lines, " @%d", files[i].owner);
        }
    }
    fputc('\n', lines);
}

/* Paths are private. The names that go with them are compared later, as part of each plan. */
static bool agree_on_settings(const inference *job) {
    const settings *given = job->given;
    char *text = NULL;
    size_t size;
    FILE *lines = open_memstream(&text, &size);
    if (!lines) {
        return error_no_memory(party_error(job->party));
    }
    fprintf(lines, "tacit infer\n--batch %" PRId64 "\n", given->batch);
    describe_owners(lines, "--model", &given->model, 1);
    describe_owners(lines, "--input", given->inputs.items, given->inputs.count);
    describe_owners(lines, "--output", given->outputs.items, given->outputs.count);
    bool ok = fclose(lines) == 0 && text ? party_agree(job->party, text)
                                         : error_no_memory(party_error(job->party));
    free(text);
    return ok;
}

static bool set_up(inference *job) {
    const settings *given = job->given;
    job->speaks = tacit_acts_for(job->party, 0);
    if (given->report && job->speaks) {
        job->report = output_open(given->report, party_error(job->party));
    }
    bool ok = agree_on_settings(job) &&
              fed_model_load(&job->fed, job->party, given->model.text, given->model.owner) &&
              deliveries_open(&job->outputs, &job->fed, &given->outputs) &&
              feeds_open(&job->fed, &given->inputs, &given->tables) &&
              batches_plan(&job->plan, &job->fed, given->batch);
    if (ok && job->speaks && job->plan.unsplit_because && job->plan.rows > 0) {
        say("running all %" PRId64 " rows at once: %s", job->plan.rows, job->plan.unsplit_because);
    }
    return ok;
}

/* Only a recorded batch shows which weights are needed, and how they will be masked. */
static bool share_weights(inference *job) {
    return meter_switch(&job->meter, job->party, PHASE_SETUP) &&
           party_share_weights(job->fed.results, job->fed.result_count) &&
           meter_switch(&job->meter, job->party, PHASE_RUN);
}

static void start_bar(inference *job) {
    if (job->speaks) {
        job->bar = progress_start(job->plan.rows);
    }
    if (job->bar.shown) {
        party_on_progress(job->party, progress_draw, &job->bar);
    }
}

static bool run_step(inference *job, int64_t step) {
    if (!batch_record(&job->plan, &job->fed, step)) {
        return false;
    }
    if (step == 0) {
        if (!deliveries_begin(&job->outputs, &job->plan) || job->plan.steps == 0) {
            return tacit_ok(job->party);
        }
        if (!share_weights(job)) {
            return false;
        }
        start_bar(job);
    }
    job->bar.rows_done = step * job->plan.batch;
    job->bar.rows_running = batch_rows(&job->plan, step);
    progress_draw(&job->bar, 0);
    return deliveries_run(&job->outputs);
}

static bool run(inference *job) {
    /* The wait before the weights are shared keeps every share back until all inputs are checked.
     */
    bool ok = meter_switch(&job->meter, job->party, PHASE_RUN) && feeds_check_values(&job->fed);
    for (int64_t step = 0; ok && (step == 0 || step < job->plan.steps); step++) {
        tacit_scope scope = tacit_scope_begin(job->party);
        ok = run_step(job, step);
        tacit_scope_end(scope);
    }
    progress_end(&job->bar);
    return ok && deliveries_flush(&job->outputs);
}

static bool finish(inference *job) {
    tacit_party *party = job->party;
    work_done work = {job->plan.rows, job->plan.batch, job->plan.steps, job->given->simulate};
    bool ok = meter_finish(&job->meter, party) &&
              (!job->report || report_write(job->report, party, &job->meter, work)) &&
              deliveries_commit(&job->outputs) &&
              (!job->report || output_commit(job->report, party_error(party)));
    if (ok && job->speaks) {
        report_say_summary(&job->meter, work);
    }
    return ok;
}

/* `seat` is NULL for a simulation. */
static int infer_as_party(const settings *given, mpc_seat *seat) {
    /* Then a closed pipe and a file size limit fail a write, which gives a message. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    inference job = {.given = given, .meter = meter_start()};
    tacit_options options = given->options;
    options.simulated_parties = seat ? 0 : (uint32_t)given->parties;
    tacit_status joined =
        seat ? party_join_seat(&job.party, &options, seat) : tacit_join(&job.party, &options);
    bool ok = joined == TACIT_OK && set_up(&job) && run(&job) && finish(&job);
    if (!ok) {
        say("%s", tacit_error(job.party));
    }
    output_close(job.report);
    deliveries_close(&job.outputs);
    fed_model_free(&job.fed);
    tacit_leave(job.party);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The seat may come from `tacit launch`, which knows nothing of this line. */
static bool suits_seat(const settings *given, const mpc_seat *seat) {
    if (given->parties_given ? given->parties != seat->parties : given->parties > seat->parties) {
        return usage_error(given, "this line is for %d parties, but %d were launched",
                           given->parties, seat->parties);
    }
    return check_nothing_is_overwritten(given, seat->rank);
}

int command_infer(const settings *given) {
    if (!given->simulate && seat_is_inherited()) {
        mpc_seat seat;
        if (!take_seat(&seat)) {
            return EXIT_FAILURE;
        }
        if (!suits_seat(given, &seat)) {
            seat_discard(&seat);
            return EXIT_USAGE;
        }
        return infer_as_party(given, &seat);
    }
    if (!check_nothing_is_overwritten(given, TACIT_ALL)) {
        return EXIT_USAGE;
    }
    return given->simulate ? infer_as_party(given, NULL) : supervise(given);
}
