/*
 * train_step in two wrappers. `dumped` writes two steps' results to a file for each rank, which
 * tests/training.py reads, and is then skipped. `spoilt` has the fault that its seed names, on the
 * last rank.
 */
#include "config.h"

#include "collectives/training/step.h"
#include "src/cli/options.h"

#include <inttypes.h>
#include <stdio.h>

extern const struct cm_workload cm_train_step_workload;

/* A line that names the values, their place in the whole tensor and their count; then float64s. */
static void put(FILE *file, const char *what, const char *name, int64_t offset, int64_t count,
                const double *values)
{
    fprintf(file, "%s %s %" PRId64 " %" PRId64 "\n", what, name, offset, count);
    fwrite(values, sizeof *values, count, file);
}

/* With no buffer, the first weights. */
static void put_array(struct cm_case *c, FILE *file, const char *what,
                      const struct cm_buffer *array)
{
    const struct cm_parameters *p = &((struct cm_training *)c->state)->parameters;
    double *values = cm_host_alloc(c, p->count, sizeof *values);
    if (array)
        cm_read(c, array, 0, p->count, values);
    for (const struct cm_segment *s = p->segments; s < p->segments + p->segment_count; s++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%" PRId64 ".%s", cm_block_names[s->block->kind],
                 s->block->layer, s->weight.name);
        for (int64_t i = 0; !array && i < s->weight.count; i++)
            values[s->first + i] = cm_pattern_value(&s->weight.pattern, i);
        put(file, what, name, s->weight.pattern.offset, s->weight.count, values + s->first);
    }
}

static void put_tokens(struct cm_case *c, FILE *file, const char *what, int64_t batch)
{
    const struct cm_training *s = c->state;
    int64_t length = s->layout.seq + 1, count = s->layout.batch * length;
    double *tokens = cm_host_alloc(c, count, sizeof *tokens);
    for (int64_t i = 0; i < count; i++)
        tokens[i] = (double)cm_token_at(cm_text_key(c), s->transformer.model.vocab, batch,
                                        i / length, i % length);
    put(file, what, "tokens", 0, count, tokens);
}

static void dump(struct cm_case *c)
{
    static int dumps;
    struct cm_training *s = c->state;
    char path[64];
    snprintf(path, sizeof path, "dump-%d-%d-%d", c->ranks, ++dumps, c->rank);
    FILE *file = fopen(path, "wb");
    if (!file)
        cm_abort("cannot write %s", path);
    put_array(c, file, "weights0", NULL);
    put_tokens(c, file, "text1", 0);
    put_array(c, file, "gradients1", s->parameters.gradient);
    put_array(c, file, "weights1", s->parameters.master);
    cm_train_step_workload.audit(c);

    cm_train_step_workload.enqueue(c);
    cm_train_step_workload.inspect(c);
    put_tokens(c, file, "text2", 1 % s->batches.count);
    put_array(c, file, "gradients2", s->parameters.gradient);
    put_array(c, file, "weights2", s->parameters.master);
    fclose(file);
    cm_metric(c, "dump", dumps);
    cm_skip(c, "dumped");
}

/* In the order of SPOILT in tests/training.py. */
enum fault { NONE, UNAUDITED_PASS, DRIFTING_MATRIX, DRIFTING_NORM, LATE_NAN };

static void enqueue_spoilt(struct cm_case *c)
{
    struct cm_training *s = c->state;
    const struct cm_parameters *p = &s->parameters;
    enum fault fault = c->rank == c->ranks - 1 ? cm_param(c, "seed") : NONE;
    double epsilon = s->transformer.model.norm_epsilon;
    if (fault == UNAUDITED_PASS)
        s->transformer.model.norm_epsilon = 1;
    cm_train_step_workload.enqueue(c);
    s->transformer.model.norm_epsilon = epsilon;

    /* Only a timed step is a second one. */
    const struct cm_device_ops *ops = c->stream->device->ops;
    const struct cm_block *last = p->blocks + p->block_count - 1;
    if (p->adamw.step == 2 && (fault == DRIFTING_MATRIX || fault == DRIFTING_NORM))
        ops->set(c->stream,
                 cm_at(c, p->master, fault == DRIFTING_NORM ? p->first_norm : last->owner->first),
                 1, 2);
    if (p->adamw.step == 2 && fault == LATE_NAN)
        ops->set(c->stream, cm_at(c, p->weights, last->first_norm), 0xff, 4);
}

int main(int argc, char **argv)
{
    struct cm_workload dumped = cm_train_step_workload, spoilt = cm_train_step_workload;
    dumped.name = "dumped";
    dumped.audit = dump;
    spoilt.name = "spoilt";
    spoilt.enqueue = enqueue_spoilt;
    const struct cm_workload *workloads[] = {&dumped, &spoilt, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
