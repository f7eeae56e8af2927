#include "collectives/training/checks.h"

#include "collectives/parallel/line_audit.h"
#include "kernels/counts.h"
#include "kernels/narrow.h"

#include <math.h>

/* Every weight is sampled, in so many windows in all as cover a small model whole. */
enum { WINDOW = 4096, WINDOWS = 2048 };
enum { GRADIENT, MASTER, MEAN, VARIANCE, WEIGHTS, ARRAYS };

/* A few roundings in fp32, with a GPU's approximate root and quotient. */
#define OPTIMISER_LIMIT 2e-6
/*
 * Between two runs of a step, over the values' root mean square. Sums may be taken in another
 * order; and in 16 bits, one rounding that falls otherwise makes all later ones do so.
 */
#define FP32_REPEAT_LIMIT 1e-3
#define BF16_REPEAT_LIMIT 0.25

struct cm_window {
    const struct cm_segment *segment;
    int64_t first, count;
    float *gradients;
    double scale; /* the root mean square of all the segment's sampled gradients */
};

void cm_training_checks_plan(struct cm_case *c, struct cm_training_checks *k)
{
    k->line_audit = cm_line_audit_plan(c);
    k->total = cm_scratch(c, "total loss", CM_FP64, 1);
}

void cm_training_checks_setup(struct cm_case *c, struct cm_training_checks *k,
                              const struct cm_training *s)
{
    const struct cm_parameters *p = &s->parameters;
    k->audit = cm_audit_new(c);
    cm_line_audit_follow(k->line_audit, k->audit);
    k->windows = cm_host_alloc(c, WINDOWS + p->segment_count, sizeof *k->windows);
    k->losses = cm_host_alloc(c, 2 * s->losses->count, sizeof *k->losses);
    k->scratch = cm_host_alloc(c, ARRAYS * WINDOW, sizeof *k->scratch);
    if (!k->windows)
        return;
    int64_t stride = WINDOW * cm_pieces(p->count, WINDOW * WINDOWS), sampled = 0;
    for (const struct cm_segment *x = p->segments; x < p->segments + p->segment_count; x++) {
        /* From the end, where a kernel's last and partial tiles are. */
        for (int64_t end = x->weight.count; end > 0; end -= stride) {
            int64_t count = cm_smaller(end, WINDOW);
            k->windows[k->window_count++] = (struct cm_window){x, x->first + end - count, count};
            sampled += count;
        }
    }
    float *gradients = cm_host_alloc(c, sampled, sizeof *gradients);
    for (int64_t i = 0; gradients && i < k->window_count; i++) {
        k->windows[i].gradients = gradients;
        gradients += k->windows[i].count;
    }
}

/* ---- The optimiser ---- */

struct comparison {
    struct cm_case *c;
    double largest;
};

static void compare(struct comparison *x, const struct cm_buffer *buffer, int64_t index,
                    double expected, double actual, double scale)
{
    /* Below fp32's normal numbers, a device may give zero. */
    double error = fabs(actual - expected) / (scale + 0x1p-100);
    if (!(error <= OPTIMISER_LIMIT))
        cm_wrong(x->c, buffer, index, expected, actual);
    if (!(error <= x->largest))
        x->largest = error;
}

static double in_bf16(double value)
{
    uint16_t code = cm_bf16_from_float((float)value);
    return cm_load(CM_BF16, &code, 0);
}

/* With moments that start at zero, their corrections leave the gradient and its square. */
static void check_window(struct comparison *x, const struct cm_parameters *p,
                         const struct cm_window *w, double (*read)[WINDOW])
{
    const struct cm_buffer *arrays[] = {p->gradient, p->master, p->mean, p->variance, p->weights};
    const struct cm_adamw *a = &p->adamw;
    bool copied = p->weights != p->master;
    for (int array = 0; array < (copied ? ARRAYS : WEIGHTS); array++)
        cm_read(x->c, arrays[array], w->first, w->count, read[array]);
    for (int64_t i = 0, at = w->first; i < w->count; i++, at++) {
        double g = read[GRADIENT][i], mean = (1 - a->beta1) * g, variance = (1 - a->beta2) * g * g;
        double old = cm_pattern_value(&w->segment->weight.pattern, at - w->segment->first);
        double master = old - a->rate * (a->decay * old + g / (fabs(g) + a->epsilon));
        w->gradients[i] = (float)g;
        if (!isfinite(g))
            cm_wrong(x->c, p->gradient, at, 0, g);
        compare(x, p->master, at, master, read[MASTER][i], fabs(old) + a->rate);
        compare(x, p->mean, at, mean, read[MEAN][i], fabs(mean));
        compare(x, p->variance, at, variance, read[VARIANCE][i], variance);
        if (copied)
            compare(x, p->weights, at, in_bf16(read[MASTER][i]), read[WEIGHTS][i], 0);
    }
}

void cm_check_first_step(struct cm_case *c, struct cm_training_checks *k,
                         const struct cm_training *s)
{
    struct comparison comparison = {c};
    for (int64_t i = 0; i < k->window_count; i++)
        check_window(&comparison, &s->parameters, &k->windows[i], (double(*)[WINDOW])k->scratch);
    cm_error_norms(c, comparison.largest, OPTIMISER_LIMIT);
    if (s->losses->count)
        cm_read(c, s->losses, 0, s->losses->count, k->losses);
}

/* ---- The audited step against the plain one ---- */

static void find_scales(struct cm_training_checks *k)
{
    for (int64_t first = 0, end; first < k->window_count; first = end) {
        double squares = 0, count = 0;
        const struct cm_segment *segment = k->windows[first].segment;
        for (end = first; end < k->window_count && k->windows[end].segment == segment; end++) {
            for (int64_t i = 0; i < k->windows[end].count; i++)
                squares += (double)k->windows[end].gradients[i] * k->windows[end].gradients[i];
            count += (double)k->windows[end].count;
        }
        for (int64_t i = first; i < end; i++)
            k->windows[i].scale = sqrt(squares / count);
    }
}

/* Names the element that differs most, if the runs differ by too much on the whole. */
static void compare_runs(struct cm_case *c, const struct cm_buffer *buffer, int64_t first,
                         int64_t count, const double *audited, const double *plain, double scale,
                         double limit)
{
    double differences = 0, squares = 0;
    int64_t worst = 0;
    for (int64_t i = 0; i < count; i++) {
        double difference = fabs(plain[i] - audited[i]);
        differences += difference * difference;
        squares += audited[i] * audited[i] + scale * scale;
        if (isnan(difference) || difference > fabs(plain[worst] - audited[worst]))
            worst = i;
    }
    if (!(differences <= limit * limit * squares))
        cm_wrong(c, buffer, first + worst, audited[worst], plain[worst]);
}

void cm_audit_first_step(struct cm_case *c, struct cm_training_checks *k, struct cm_training *s)
{
    cm_parameters_reset(c, &s->parameters);
    s->audit = k->audit;
    s->line.audit = k->line_audit;
    cm_training_step(s);
    s->audit = NULL;
    s->line.audit = NULL;

    double limit = s->transformer.dtype == CM_FP32 ? FP32_REPEAT_LIMIT : BF16_REPEAT_LIMIT;
    int64_t losses = s->losses->count;
    if (losses) {
        /* A loss is about ten times its spread, which is what a wrong pass would be out by. */
        cm_read(c, s->losses, 0, losses, k->losses + losses);
        compare_runs(c, s->losses, 0, losses, k->losses + losses, k->losses, 0, limit / 10);
    }
    find_scales(k);
    for (const struct cm_window *w = k->windows; w < k->windows + k->window_count; w++) {
        double *audited = k->scratch, *plain = audited + WINDOW;
        cm_read(c, s->parameters.gradient, w->first, w->count, audited);
        for (int64_t i = 0; i < w->count; i++)
            plain[i] = w->gradients[i];
        compare_runs(c, s->parameters.gradient, w->first, w->count, audited, plain, w->scale,
                     limit);
    }
}

/* ---- Any step ---- */

static void check_replicas(const struct cm_training_checks *k, const struct cm_training *s)
{
    const struct cm_parameters *p = &s->parameters;
    const struct cm_parallel_layout *l = &s->layout;
    const struct cm_block *table = p->embedding ? p->embedding : p->head;
    if (p->shards == 1)
        cm_line_audit_replicas(k->line_audit, l->replicas.comm, p->master, 0, p->first_norm);
    cm_line_audit_replicas(k->line_audit, l->stage.comm, p->master, p->first_norm,
                           p->count - p->first_norm);
    if (l->ends)
        cm_line_audit_replicas(k->line_audit, l->ends, p->master, table->first, table->share);
}

double cm_check_any_step(struct cm_case *c, struct cm_training_checks *k,
                         const struct cm_training *s)
{
    check_replicas(k, s);
    double *losses = k->losses + s->losses->count, total = 0;
    if (s->losses->count)
        cm_read(c, s->losses, 0, s->losses->count, losses);
    for (int64_t i = 0; i < s->losses->count; i++) {
        if (!isfinite(losses[i]))
            cm_wrong(c, s->losses, i, k->losses[i], losses[i]);
        total += losses[i];
    }
    if (c->comm) {
        void *sum = cm_at(c, k->total, 0);
        cm_write(c, k->total, 0, 1, &total);
        c->comm->impl->collective(
            c->comm, c->stream,
            &(struct cm_call){CM_ALL_REDUCE, CM_FP64, 1, sum, sum, CM_SUM, .in_place = true});
        cm_read(c, k->total, 0, 1, &total);
    }
    /* Each of the tp ranks has every token's loss. */
    return total / ((double)s->layout.batch * s->layout.seq * s->layout.tp.size);
}
