/*
 * inference_step in two wrappers. `dumped` writes what it served to a file for each rank, which
 * tests/inference_cases.py reads. `spoilt` has the mistake that its seed names, on the last rank.
 */
#include "config.h"

#include "collectives/inference/engine.h"
#include "src/cli/options.h"

#include <stdio.h>

extern const struct cm_workload cm_inference_step_workload;

static int cases;

static void put(struct cm_case *c, FILE *file, const struct cm_buffer *buffer)
{
    double *values = cm_host_alloc(c, buffer->count, sizeof *values);
    cm_read(c, buffer, 0, buffer->count, values);
    fwrite(values, sizeof *values, buffer->count, file);
}

static void set_up_dumped(struct cm_case *c)
{
    cm_inference_step_workload.setup(c);
    cm_metric(c, "dump", ++cases);
}

static void dump(struct cm_case *c)
{
    const struct cm_engine *e = c->state;
    char path[64];
    snprintf(path, sizeof path, "served-%d-%d-%d", c->ranks, cases, c->rank);
    FILE *file = fopen(path, "wb");
    if (!file)
        cm_abort("cannot write %s", path);
    put(c, file, e->tokens);
    put(c, file, e->best);
    put(c, file, e->logits);
    fclose(file);
    cm_inference_step_workload.verify(c);
}

/* In the order of MISTAKES in tests/inference_cases.py. */
enum mistake {
    NONE,
    EARLY_POSITION,
    OLD_ANGLES,
    OLD_SCHEDULE,
    SHARED_PAGE,
    HALF_THE_LOGITS,
    FEEDS_NOTHING,
    UNAUDITED_RUN,
    DRIFTING_VALUE,
};

static enum mistake mistake_of(const struct cm_case *c)
{
    return c->rank == c->ranks - 1 ? cm_param(c, "seed") : NONE;
}

/* Gives some of the last step's words the values of the step before. */
static void repeat_words(struct cm_case *c, int64_t first, int64_t count)
{
    const struct cm_engine *e = c->state;
    int64_t last = (e->steps - 1) * e->step_words + first;
    cm_copy(c->stream, cm_at(c, e->all_steps, last), cm_at(c, e->all_steps, last - e->step_words),
            count * sizeof(int32_t));
}

static void nominate_half(struct cm_stream *stream, const struct cm_choice *choice)
{
    struct cm_choice half = *choice;
    half.width /= 2;
    cm_generation_impls[stream->device->info.backend]->nominate(stream, &half);
}

static void feed_nothing(struct cm_stream *stream, const struct cm_choice *choice)
{
    cm_generation_impls[stream->device->info.backend]->choose(stream, choice);
    stream->device->ops->set(stream, choice->feed, 0, sizeof *choice->feed);
}

static void set_up_spoilt(struct cm_case *c)
{
    static struct cm_generation_impl kernels;
    struct cm_engine *e = c->state;
    enum mistake mistake = mistake_of(c);
    kernels = *e->kernels;
    e->kernels = &kernels;
    if (mistake == HALF_THE_LOGITS)
        kernels.nominate = nominate_half;
    if (mistake == FEEDS_NOTHING)
        kernels.choose = feed_nothing;
    cm_inference_step_workload.setup(c);

    int64_t angles = sizeof(struct cm_step_head) / sizeof(int32_t);
    if (mistake == EARLY_POSITION)
        repeat_words(c, offsetof(struct cm_step_head, position) / sizeof(int32_t), 1);
    if (mistake == OLD_ANGLES)
        repeat_words(c, angles, e->decode.problem.head_dim);
    if (mistake == OLD_SCHEDULE)
        repeat_words(c, angles + e->decode.problem.head_dim, e->decode.schedule_words);
    if (mistake == SHARED_PAGE)
        cm_copy(c->stream, cm_at(c, e->table, e->table->count - e->decode.problem.table_width),
                cm_at(c, e->table, 0), sizeof(int32_t));
}

/* Of the last layer and request. It is beyond the noise, but within the most that a limit can be.
 */
static void drift_value(struct cm_case *c)
{
    const struct cm_engine *e = c->state;
    const struct cm_decode *p = &e->decode.problem;
    int64_t first = cm_engine_cached(e, e->transformer.model.layers - 1, true) +
                    cm_engine_page(e, e->batch - 1, 0) * p->kv_heads * p->page_size * p->head_dim;
    double *row = cm_host_alloc(c, p->head_dim, sizeof *row);
    cm_read(c, e->cache, first, p->head_dim, row);
    for (int64_t i = 0; i < p->head_dim; i++)
        cm_store(p->dtype, row, i, row[i] * (p->dtype == CM_FP32 ? 1.00025 : 1.17));
    cm_write(c, e->cache, first, p->head_dim, row);
}

static void verify_spoilt(struct cm_case *c)
{
    if (mistake_of(c) == DRIFTING_VALUE)
        drift_value(c);
    cm_inference_step_workload.verify(c);
}

/* The checks run the model without `enqueue`. The first token's logit is all that shows this. */
static void enqueue_spoilt(struct cm_case *c)
{
    const struct cm_engine *e = c->state;
    cm_inference_step_workload.enqueue(c);
    if (mistake_of(c) == UNAUDITED_RUN)
        c->stream->device->ops->set(c->stream, cm_at(c, e->best, 0), 0, sizeof(float));
}

int main(int argc, char **argv)
{
    struct cm_workload dumped = cm_inference_step_workload, spoilt = cm_inference_step_workload;
    dumped.name = "dumped";
    dumped.setup = set_up_dumped;
    dumped.verify = dump;
    spoilt.name = "spoilt";
    spoilt.setup = set_up_spoilt;
    spoilt.enqueue = enqueue_spoilt;
    spoilt.verify = verify_spoilt;
    const struct cm_workload *workloads[] = {&dumped, &spoilt, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
