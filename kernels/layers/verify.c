/* Judges every element of every output against the form's reference. */
#include "kernels/counts.h"
#include "kernels/layers/crew.h"

/* What an output's elements may be off by, as shares. */
struct allowance {
    double rounding;  /* of the result */
    double precision; /* of its terms */
    double more;      /* a plug-in's: of its terms, or of the master */
    double tiny; /* below it errors are absolute: fp16 is subnormal, or an exponential is cut off */
};

/*
 * Frameworks round once on the way in a 16-bit type, and decay a weight by a rounded factor before
 * they take the step off.
 */
static struct allowance allowance_of(const struct cm_case *c, enum tensor id)
{
    const struct layer_case *s = c->state;
    enum cm_dtype dtype = s->tensors[id].dtype;
    int roundings = !cm_is_plugged(c) ? 0 : id == MASTER ? 2 : cm_dtype_size(dtype) == 2;
    double rounding = ldexp(1, -cm_dtype_bits(dtype));
    return (struct allowance){rounding, s->precision + 4 * c->slack, roundings * rounding,
                              dtype == CM_FP16 ? 0x1p-14 : 0x1p-36};
}

/* The row that the worker holds, against the one at `place` in the slab. */
static void judge(struct worker *w, enum tensor id, int64_t place, struct allowance may)
{
    const struct layer_case *s = w->reference.c->state;
    const struct tensor_state *t = &s->tensors[id];
    const void *slab = s->crew->slabs[id];
    double worst = w->worst_share;
    for (int64_t i = 0; i < t->width; i++) {
        struct exact exact = w->of[id].result[i];
        double actual = cm_load(t->dtype, slab, place * t->width + i);
        double error = fabs(actual - exact.value);
        /* A copy has no terms, and nothing to round. The master's are only those of its step. */
        double size = id == MASTER ? fabs(exact.value) : exact.terms;
        double allowed = may.rounding * (fabs(exact.value) + may.tiny) +
                         may.precision * (exact.terms + 2 * may.tiny) +
                         may.more * (size + may.tiny);
        if (error <= worst * allowed)
            continue;
        worst = error / allowed;
        if (!(worst <= 1)) {
            w->wrong.buffer = t->buffer;
            w->wrong.index = w->of[id].result_row * t->width + i;
            w->wrong.expected = exact.value;
            w->wrong.actual = actual;
            break;
        }
    }
    w->worst_share = worst;
}

static void judge_row(struct worker *w, int64_t row, int64_t place, const void *allowances)
{
    const struct form *form = ((const struct layer_case *)w->reference.c->state)->form;
    if (w->wrong.buffer)
        return;
    form->reference(&w->reference, row);
    for (const enum tensor *id = form->outputs; *id && !w->wrong.buffer; id++) {
        if (*id == DWEIGHT)
            continue;
        if (w->of[*id].result_row != row)
            cm_abort("a layer's reference left out a row");
        judge(w, *id, place, ((const struct allowance *)allowances)[*id]);
    }
}

static void fetch(struct cm_case *c, enum tensor id, int64_t first, int64_t rows)
{
    const struct layer_case *s = c->state;
    const struct tensor_state *t = &s->tensors[id];
    c->stream->device->ops->download(c->stream, s->crew->slabs[id],
                                     cm_at(c, t->buffer, first * t->width),
                                     rows * t->width * cm_dtype_size(t->dtype));
}

/* The one with the first wrong element, or else with the largest error. */
static const struct worker *worst_worker(const struct crew *crew)
{
    const struct worker *worst = crew->workers;
    for (int i = 1; i < crew->count && !worst->wrong.buffer; i++)
        if (!(crew->workers[i].worst_share <= worst->worst_share))
            worst = &crew->workers[i];
    return worst;
}

static void judge_rows(struct cm_case *c, struct crew *crew, const struct allowance *allowances)
{
    const struct layer_case *s = c->state;
    int64_t all = s->tensors[s->form->outputs[0]].rows;
    for (int64_t first = 0; first < all && !worst_worker(crew)->wrong.buffer;
         first += crew->slab_rows) {
        int64_t rows = cm_smaller(crew->slab_rows, all - first);
        for (const enum tensor *id = s->form->outputs; *id; id++)
            if (*id != DWEIGHT)
                fetch(c, *id, first, rows);
        cm_share_rows(crew, first, first + rows, judge_row, allowances);
    }
}

/* Each worker has summed its own rows. */
static void judge_dweight(struct cm_case *c, struct crew *crew, struct allowance may)
{
    int64_t width = ((const struct layer_case *)c->state)->layer.width;
    struct exact *sums = crew->workers[0].of[DWEIGHT].result;
    for (const struct worker *w = crew->workers + 1; w < crew->workers + crew->count; w++) {
        for (int64_t i = 0; i < width; i++) {
            sums[i].value += w->of[DWEIGHT].result[i].value;
            sums[i].terms += w->of[DWEIGHT].result[i].terms;
        }
    }
    cm_finish_sums(sums, width);
    fetch(c, DWEIGHT, 0, 1);
    judge(&crew->workers[0], DWEIGHT, 0, may);
}

/* False if the case has failed. */
static bool start(const struct layer_case *s, struct crew *crew)
{
    const void *survey = s->form->survey ? s->form->survey(&crew->workers[0].reference) : NULL;
    for (struct worker *w = crew->workers; w < crew->workers + crew->count; w++) {
        w->reference.survey = survey;
        w->worst_share = 0;
        w->wrong.buffer = NULL;
        if (s->tensors[DWEIGHT].buffer)
            memset(w->of[DWEIGHT].result, 0, s->layer.width * sizeof(struct exact));
    }
    return survey || !s->form->survey;
}

void cm_layer_verify(struct cm_case *c)
{
    const struct layer_case *s = c->state;
    struct crew *crew = cm_layer_crew(c);
    if (!crew || !start(s, crew))
        return;
    struct allowance allowances[TENSORS] = {0};
    double limit = 0;
    for (const enum tensor *id = s->form->outputs; *id; id++) {
        allowances[*id] = allowance_of(c, *id);
        limit = fmax(limit, allowances[*id].rounding + allowances[*id].more + s->precision);
    }
    judge_rows(c, crew, allowances);
    if (s->tensors[DWEIGHT].buffer && !worst_worker(crew)->wrong.buffer)
        judge_dweight(c, crew, allowances[DWEIGHT]);

    const struct worker *worst = worst_worker(crew);
    if (worst->wrong.buffer)
        cm_wrong(c, worst->wrong.buffer, worst->wrong.index, worst->wrong.expected,
                 worst->wrong.actual);
    cm_error_norms(c, worst->worst_share * limit, limit);
}
