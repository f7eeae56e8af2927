#include "collectives/parallel/line_auditor.h"

#include "kernels/step/audit.h"

#include <inttypes.h>
#include <stdio.h>

struct cm_line_audit *cm_line_audit_plan(struct cm_case *c)
{
    struct cm_line_audit *a = cm_host_alloc(c, 1, sizeof *a);
    if (!a)
        return NULL;
    a->c = c;
    if (c->ranks > 1) {
        cm_copies_plan(a);
        cm_sums_plan(a);
    }
    return a;
}

void cm_line_audit_follow(struct cm_line_audit *a, const struct cm_audit *operations)
{
    if (a)
        a->operations = operations;
}

struct cm_move_name cm_move_name(const struct cm_line_audit *a, const struct cm_move *move)
{
    static const char *const names[] = {
        [CM_ALL_REDUCE] = "all-reduce",
        [CM_ALL_GATHER] = "all-gather",
        [CM_REDUCE_SCATTER] = "reduce-scatter",
        [CM_EXCHANGES] = "exchange",
    };
    const char *place = cm_audit_last_place(a->operations);
    struct cm_move_name name;
    snprintf(name.text, sizeof name.text, "%s%smove %" PRId64 " (%s among %d ranks)", place,
             *place ? ", " : "", a->moves,
             names[move->transfers ? CM_EXCHANGES : move->call.collective], move->comm->ranks);
    return name;
}

static bool is_empty(const struct cm_move *move)
{
    return (move->transfers ? move->count : move->call.count) == 0;
}

static bool copies(const struct cm_move *move)
{
    return move->transfers || move->call.collective == CM_ALL_GATHER;
}

static bool has_check(const struct cm_move *move)
{
    const struct cm_call *call = &move->call;
    bool reduces = call->collective == CM_ALL_REDUCE || call->collective == CM_REDUCE_SCATTER;
    return copies(move) || (reduces && call->op == CM_SUM);
}

const struct cm_move *cm_line_audit_begin(struct cm_line_audit *a, const struct cm_move *move)
{
    if (!a || is_empty(move))
        return move;
    if (!has_check(move)) {
        cm_fail(a->c, "the audit checks only exchanges, all-gathers, and the sums of all-reduces "
                      "and reduce-scatters");
        return move;
    }
    /* Its own compute must end first, or a kernel that hangs would pass for a wait. */
    a->c->stream->device->ops->drain(a->c->stream);
    cm_note_progress(true);
    a->moves++;
    if (copies(move))
        return cm_copies_begin(a, move);
    cm_sums_begin(a, move);
    return move;
}

void cm_line_audit_conclude(struct cm_line_audit *a, const struct cm_move *move)
{
    if (!a || is_empty(move) || !has_check(move))
        return;
    const struct cm_call *call = &move->call;
    (copies(move) ? cm_copies_conclude : cm_sums_conclude)(a, move);
    if (!copies(move) && call->collective == CM_ALL_REDUCE)
        cm_copies_compare(
            a, move->comm, cm_move_name(a, move).text,
            &(struct cm_view){"result", call->receive, call->dtype, 0, 1, call->count});
    cm_metric(a->c, "audited_moves", (double)a->moves);
    cm_note_progress(false);
}

void cm_line_audit_replicas(struct cm_line_audit *a, struct cm_comm *comm,
                            const struct cm_buffer *buffer, int64_t first, int64_t count)
{
    if (!a || !comm || count == 0)
        return;
    a->c->stream->device->ops->drain(a->c->stream);
    cm_note_progress(true);
    cm_copies_compare(
        a, comm, "replicas differ",
        &(struct cm_view){buffer->name, cm_at(a->c, buffer, 0), buffer->dtype, first, 1, count});
    cm_note_progress(false);
}
