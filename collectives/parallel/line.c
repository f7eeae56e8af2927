#include "collectives/parallel/line.h"

#include "collectives/parallel/line_audit.h"

void cm_line_setup(struct cm_line *line, struct cm_case *c, bool overlap)
{
    *line = (struct cm_line){.c = c, .waiting = CM_EXPOSED};
    if (!overlap || c->ranks == 1)
        return;
    /* Urgent, or NCCL's blocks would queue behind all those of a running product. */
    line->side = cm_new_stream(c, true);
    line->forked = cm_new_event(c);
    line->joined = cm_new_event(c);
}

bool cm_line_overlaps(const struct cm_line *line)
{
    return line->side && line->c->part == CM_WHOLE && !line->audit;
}

static void enqueue(const struct cm_move *move, struct cm_stream *stream, enum cm_urgency urgency)
{
    struct cm_comm *comm = move->comm;
    struct cm_call call = move->call;
    call.urgency = urgency;
    if (move->transfers)
        comm->impl->exchange(comm, stream, move->transfers, move->count, urgency);
    else
        comm->impl->collective(comm, stream, &call);
}

static void join(struct cm_line *line)
{
    if (line->busy) {
        cm_record(line->side, line->joined);
        cm_stream_wait(line->c->stream, line->joined);
    }
    line->busy = false;
}

void cm_line_run(struct cm_line *line, const struct cm_move *move)
{
    struct cm_case *c = line->c;
    if (c->part == CM_COMPUTE_ONLY)
        return;
    cm_mark(c, line->waiting);
    join(line);
    enqueue(cm_line_audit_begin(line->audit, move), c->stream, CM_IN_TURN);
    cm_line_audit_conclude(line->audit, move);
    cm_mark(c, CM_COMPUTING);
    line->behind = true;
}

void cm_line_follow(struct cm_line *line)
{
    if (!cm_line_overlaps(line))
        return;
    cm_record(line->c->stream, line->forked);
    cm_stream_wait(line->side, line->forked);
    line->behind = false;
}

void cm_line_start(struct cm_line *line, const struct cm_move *move, struct cm_event *done)
{
    if (!cm_line_overlaps(line)) {
        cm_line_run(line, move);
        return;
    }
    if (line->behind)
        cm_line_follow(line);
    enqueue(move, line->side, CM_BACKGROUND);
    if (done)
        cm_record(line->side, done);
    line->busy = true;
}

void cm_line_await(struct cm_line *line, struct cm_event *done)
{
    if (!line->busy)
        return;
    cm_mark(line->c, line->waiting);
    cm_stream_wait(line->c->stream, done);
    cm_mark(line->c, CM_COMPUTING);
}

void cm_line_drain(struct cm_line *line)
{
    if (!line->busy)
        return;
    cm_mark(line->c, line->waiting);
    join(line);
    cm_mark(line->c, CM_COMPUTING);
}
