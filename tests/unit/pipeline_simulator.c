#include "tests/unit/unit.h"

#include "tests/unit/pipeline_simulator.h"

enum { MOST_CHUNKS = 8, MOST_TRANSFERS = 1 << 12, NOTHING = 0, A_TOKEN = -1 };

struct stream {
    int done, seen; /* operations: its own, and the other stream's that it has waited for */
    bool posted;    /* its next operation, an exchange or the barrier, is running */
    double now;
    int last_move;
    /* For each buffer, how many operations there had been after its last use. */
    int read[MOST_BUFFERS], written[MOST_BUFFERS];
};

struct slot {
    int owner, input;
};

struct stage {
    struct stream streams[STREAMS];
    int contents[MOST_BUFFERS];
    struct slot slots[MOST_BUFFERS];
    int chunk_slots[MOST_CHUNKS][MOST_BUFFERS];
    int finished[2][MOST_CHUNKS];
    int live, most_live, most_in_last_chunk;
    int posted[2][MOST_STAGES];
};

/* One end of a transfer. */
struct post {
    double time;
    int content;
};

static struct {
    const struct recording *recordings;
    struct cm_pipeline_shape shape;
    struct timing timing;
    struct outcome outcome;
    int at_barrier;
    double barrier_time;
} w;
static struct stage stages[MOST_STAGES];
static double ends[MOST_STAGES][STREAMS][MOST_OPS];
static struct post posts[2][MOST_STAGES][MOST_STAGES][MOST_TRANSFERS];

static void require(bool condition, enum verdict otherwise)
{
    if (!condition && w.outcome.verdict == SOUND)
        w.outcome.verdict = otherwise;
}

/* Names the input of a piece's task. */
static int label(int microbatch, int piece, bool backward)
{
    return 1 + backward + 2 * (piece + 1 + (MOST_STAGES * MOST_CHUNKS + 2) * microbatch);
}

static void use(struct stage *s, int stream, int buffer, bool writes)
{
    struct stream *own = &s->streams[stream], *other = &s->streams[!stream];
    require(other->written[buffer] <= own->seen, RACE);
    require(!writes || other->read[buffer] <= own->seen, RACE);
    (writes ? own->written : own->read)[buffer] = own->done + 1;
}

static void expect_content(struct stage *s, int buffer, int content)
{
    require((buffer == CM_NONE) == (content == NOTHING) && buffer != TOKEN, WRONG_DATA);
    if (buffer < 0)
        return;
    use(s, COMPUTE, buffer, false);
    require(s->contents[buffer] == content, WRONG_DATA);
}

/* Both when it begins and when it ends, since it has them all that while. */
static void use_buffers(struct stage *s, const struct cm_task *t, int piece)
{
    bool first = piece == 0, last = piece == w.shape.stages * w.shape.chunks - 1;
    require((t->out == CM_NONE) == (t->backward ? first : last), WRONG_DATA);
    if (t->out >= 0) {
        use(s, COMPUTE, t->out, true);
        s->contents[t->out] = label(t->microbatch, piece + (t->backward ? -1 : 1), t->backward);
    }
    expect_content(s, t->in,
                   (t->backward ? last : first) ? NOTHING
                                                : label(t->microbatch, piece, t->backward));
    if (t->backward)
        expect_content(s, s->slots[t->slot].input,
                       first ? NOTHING : label(t->microbatch, piece, false));
}

static void use_slots(struct stage *s, const struct cm_stage_schedule *schedule,
                      const struct cm_task *t, int piece)
{
    int name = label(t->microbatch, piece, false), before = t->backward ? name : NOTHING;
    int *chunk_slot = &s->chunk_slots[t->chunk][t->chunk_slot];
    bool in_last_chunk = t->chunk == w.shape.chunks - 1;
    require(t->microbatch == s->finished[t->backward][t->chunk]++, WRONG_TASKS);
    require(s->slots[t->slot].owner == before && *chunk_slot == before, WRONG_SLOT);
    require(t->slot < schedule->slots, WRONG_SLOT);
    require(!in_last_chunk || t->chunk_slot < schedule->last_chunk_slots, WRONG_SLOT);
    s->slots[t->slot].owner = *chunk_slot = t->backward ? NOTHING : name;
    if (!t->backward)
        s->slots[t->slot].input = t->in;

    s->live += t->backward ? -1 : 1;
    int in_chunk = s->finished[false][t->chunk] - s->finished[true][t->chunk];
    if (s->live > s->most_live)
        s->most_live = s->live;
    if (in_last_chunk && in_chunk > s->most_in_last_chunk)
        s->most_in_last_chunk = in_chunk;
}

static double half_of_task(int stage, const struct op *op)
{
    const struct cm_task *t = &op->task;
    int piece = t->chunk * w.shape.stages + stage;
    if (op->kind == BEGIN_TASK)
        use_slots(&stages[stage], &w.recordings[stage].executor.schedule, t, piece);
    use_buffers(&stages[stage], t, piece);
    struct cm_turn turn = {t->backward, t->microbatch, t->chunk};
    return w.timing.cost(w.timing.context, stage, turn) / 2;
}

/* A rank's moves must be in one order, whatever their streams. */
static void begin_move(struct stage *s, int stream)
{
    require(s->streams[!stream].last_move <= s->streams[stream].seen, RACE);
    s->streams[stream].last_move = s->streams[stream].done + 1;
}

static void post(int stage, int stream, const struct op *op)
{
    struct stage *s = &stages[stage];
    begin_move(s, stream);
    for (const struct transfer *t = op->transfers; t < op->transfers + op->count; t++) {
        assert_true(t->order < MOST_TRANSFERS);
        if (t->buffer != TOKEN)
            use(s, stream, t->buffer, !t->sends);
        for (const struct transfer *other = op->transfers; other < t; other++)
            require(t->buffer == TOKEN || t->buffer != other->buffer, RACE);
        posts[t->sends][stage][t->peer][t->order] = (struct post){
            s->streams[stream].now, t->buffer == TOKEN ? A_TOKEN : s->contents[t->buffer]};
        s->posted[t->sends][t->peer]++;
    }
}

/* The time at which the group finishes, or NaN if that is not yet known. */
static double finish_exchange(int stage, double start, const struct op *op)
{
    double end = start;
    for (const struct transfer *t = op->transfers; t < op->transfers + op->count; t++) {
        if (stages[t->peer].posted[!t->sends][stage] <= t->order)
            return NAN;
        const struct post *partner = &posts[!t->sends][t->peer][stage][t->order];
        require((partner->content == A_TOKEN) == (t->buffer == TOKEN), WRONG_DATA);
        end = fmax(end, fmax(start, partner->time) + (t->buffer == TOKEN ? 0 : w.timing.transfer));
        if (!t->sends && t->buffer != TOKEN)
            stages[stage].contents[t->buffer] = partner->content;
    }
    return end;
}

/* The same for any operation. */
static double finish(int stage, int which, const struct op *op)
{
    struct stream *stream = &stages[stage].streams[which];
    bool is_new = !stream->posted;
    stream->posted = true;
    switch (op->kind) {
    case BEGIN_TASK:
    case END_TASK:
        return stream->now + half_of_task(stage, op);
    case EXCHANGE:
        if (is_new)
            post(stage, which, op);
        return finish_exchange(stage, stream->now, op);
    case BARRIER:
        if (is_new) {
            begin_move(&stages[stage], which);
            w.at_barrier++;
            w.barrier_time = fmax(w.barrier_time, stream->now);
        }
        return w.at_barrier == w.shape.stages ? w.barrier_time : NAN;
    case OWN_MOVE: /* with ranks that are at the same stage, and so in step */
        begin_move(&stages[stage], which);
        return stream->now;
    case WAIT:
        if (stages[stage].streams[!which].done < op->count)
            return NAN;
        stream->seen = op->count > stream->seen ? op->count : stream->seen;
        return fmax(stream->now, ends[stage][!which][op->count - 1]);
    default:
        return stream->now;
    }
}

/* Whether it got anywhere. */
static bool advance(int stage, int which)
{
    const struct recording *recording = &w.recordings[stage];
    struct stream *stream = &stages[stage].streams[which];
    int done = stream->done;
    bool posted = stream->posted;
    while (stream->done < recording->op_count[which]) {
        const struct op *op = &recording->ops[which][stream->done];
        double end = finish(stage, which, op);
        if (isnan(end))
            break;
        if (which == COMPUTE)
            w.outcome.spent[stage][op->occupation] += end - stream->now;
        ends[stage][which][stream->done++] = stream->now = end;
        stream->posted = false;
    }
    return stream->done > done || stream->posted != posted;
}

static void conclude(int stage)
{
    const struct recording *recording = &w.recordings[stage];
    const struct stage *s = &stages[stage];
    require(s->streams[SIDE].last_move <= s->streams[COMPUTE].seen, RACE);
    for (int chunk = 0; chunk < w.shape.chunks; chunk++)
        for (int backward = 0; backward < 2; backward++)
            require(s->finished[backward][chunk] == w.shape.microbatches, WRONG_TASKS);
    require(s->most_live == recording->executor.schedule.slots, SPARE_SLOTS);
    require(s->most_in_last_chunk == recording->executor.schedule.last_chunk_slots, SPARE_SLOTS);
    w.outcome.end = fmax(w.outcome.end, s->streams[COMPUTE].now);
}

struct outcome simulate(const struct recording *recordings, const struct cm_pipeline_shape *shape,
                        struct timing timing)
{
    assert_true(shape->stages <= MOST_STAGES && shape->chunks <= MOST_CHUNKS);
    memset(&w, 0, sizeof w);
    memset(stages, 0, shape->stages * sizeof *stages);
    w.recordings = recordings;
    w.shape = *shape;
    w.timing = timing;
    for (bool moved = true; moved;) {
        moved = false;
        for (int stage = 0; stage < shape->stages; stage++)
            for (int which = 0; which < STREAMS; which++)
                moved |= advance(stage, which);
    }
    for (int stage = 0; stage < shape->stages; stage++)
        for (int which = 0; which < STREAMS; which++)
            require(stages[stage].streams[which].done == recordings[stage].op_count[which],
                    DEADLOCK);
    for (int stage = 0; stage < shape->stages; stage++)
        conclude(stage);
    return w.outcome;
}
