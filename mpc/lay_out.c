/* Places a scheduled plan's buffers in one block of working memory. */
#include "mpc/plan.h"

#define UNPLACED (-1)

typedef struct {
    int64_t offset, words;
} gap;

typedef struct {
    ARRAY(gap) gaps; /* by offset, and never adjacent */
    int64_t size;
} free_space;

static void remove_gap(free_space *space, int32_t index) {
    gap *at = space->gaps.items + index;
    memmove(at, at + 1, (size_t)(--space->gaps.count - index) * sizeof *at);
}

/* Takes the smallest gap that fits, or else grows the block. */
static int64_t take_space(free_space *space, int64_t words) {
    gap *gaps = space->gaps.items;
    int32_t best = -1;
    for (int32_t i = 0; i < space->gaps.count; i++) {
        if (gaps[i].words >= words && (best < 0 || gaps[i].words < gaps[best].words)) {
            best = i;
        }
    }
    if (best < 0) {
        int32_t last = space->gaps.count - 1;
        if (last >= 0 && gaps[last].offset + gaps[last].words == space->size) {
            space->size = gaps[last].offset;
            remove_gap(space, last);
        }
        space->size += words;
        return space->size - words;
    }
    int64_t offset = gaps[best].offset;
    gaps[best] = (gap){offset + words, gaps[best].words - words};
    if (gaps[best].words == 0) {
        remove_gap(space, best);
    }
    return offset;
}

static bool return_space(free_space *space, gap freed) {
    if (!ARRAY_PUSH(space->gaps, freed)) {
        return false;
    }
    gap *gaps = space->gaps.items;
    int32_t at = space->gaps.count - 1;
    for (; at > 0 && gaps[at - 1].offset > freed.offset; at--) {
        gaps[at] = gaps[at - 1];
    }
    gaps[at] = freed;
    for (int32_t i = (int32_t)min_i64(at, space->gaps.count - 2); i >= 0 && i >= at - 1; i--) {
        if (gaps[i].offset + gaps[i].words == gaps[i + 1].offset) {
            gaps[i].words += gaps[i + 1].words;
            remove_gap(space, i + 1);
        }
    }
    return true;
}

/* Lists the working buffers that `rank` touches in a turn, and returns how many. */
static int touched_buffers(const mpc_plan *plan, int32_t turn_index, int rank,
                           int32_t buffers[STEP_MAX_INPUTS + 1]) {
    plan_turn turn = plan->turns.items[turn_index];
    const plan_action *action = &plan->actions.items[turn.action];
    bool exchange = action->kind == ACTION_EXCHANGE;
    if (!exchange && !ranks_have(action->out.where, rank)) {
        return 0;
    }
    int count = 0;
    for (int i = exchange && !turn.receives ? 0 : -1; i < STEP_MAX_INPUTS; i++) {
        plan_span span = i < 0 ? action->out : action->in[i];
        if (ranks_have(span.where, rank) && span.words > 0 &&
            plan->buffers.items[span.buffer].argument == PLAN_NONE) {
            buffers[count++] = span.buffer;
        }
    }
    return count;
}

bool plan_lay_out(mpc_plan *plan, int rank) {
    int32_t *last_turns = calloc((size_t)plan->buffers.count + 1, sizeof *last_turns);
    if (!last_turns) {
        return false;
    }
    int32_t touched[STEP_MAX_INPUTS + 1];
    for (int32_t turn = 0; turn < plan->turns.count; turn++) {
        for (int i = touched_buffers(plan, turn, rank, touched) - 1; i >= 0; i--) {
            last_turns[touched[i]] = turn;
            plan->buffers.items[touched[i]].offset = UNPLACED;
        }
    }
    free_space space = {0};
    bool ok = true;
    for (int32_t turn = 0; ok && turn < plan->turns.count; turn++) {
        int count = touched_buffers(plan, turn, rank, touched);
        for (int i = 0; i < count; i++) {
            plan_buffer *buffer = &plan->buffers.items[touched[i]];
            if (buffer->offset == UNPLACED) {
                buffer->offset = take_space(&space, buffer->words);
            }
        }
        for (int i = 0; ok && i < count; i++) {
            const plan_buffer *buffer = &plan->buffers.items[touched[i]];
            if (last_turns[touched[i]] == turn) {
                last_turns[touched[i]] = UNPLACED;
                ok = return_space(&space, (gap){buffer->offset, buffer->words});
            }
        }
    }
    plan->working_words = space.size;
    free(space.gaps.items);
    free(last_turns);
    return ok;
}
