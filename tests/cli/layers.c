/* The program, with trials round the workloads of kernels/layers. The case's seed picks one. */
#include "config.h"

#include "kernels/layers/crew.h"
#include "src/cli/options.h"

/* In the order of TRIALS in layer_cases.py. */
enum trial {
    DIFFERENCES,  /* a backward pass, after its forward pass, against finite differences of that */
    NO_CACHE,     /* so that the CPU's stores stream */
    HARSH_LOGITS, /* hundreds apart, and for softmax partly masked */
    SHARE,        /* of a model's step: some tokens are -1, gradients are fp32, and dx is x */
    ACCUMULATION, /* the same, and dweight and dtable are added to */
    SUM,          /* CM_ADD, whatever the workload */
    SUM_IN_PLACE,
    MERGE, /* CM_MERGE_LOSSES */
};

enum { MOST_WORKLOADS = 16, MOST_ELEMENTS = 512, HARSH_SCALE = 64 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static const struct cm_workload *real[MOST_WORKLOADS];
static const struct form *last_forward, *plain_form;

/* Runs a reference with one input element moved, and keeps all its results. */
struct probe {
    struct reference reference;
    struct reference *generator;
    enum tensor moved;
    int64_t index;
    double step, row[MOST_ELEMENTS];
    struct exact results[TENSORS][MOST_ELEMENTS];
};

static const struct tensor_state *tensor(const struct probe *p, enum tensor id)
{
    return &((const struct layer_case *)p->reference.c->state)->tensors[id];
}

static const double *moved_input(struct reference *r, enum tensor id, int64_t row)
{
    struct probe *p = (struct probe *)r;
    const double *values = p->generator->input(p->generator, id, row);
    int64_t width = tensor(p, id)->width;
    if (id != p->moved || row != p->index / width)
        return values;
    memcpy(p->row, values, width * sizeof *values);
    p->row[p->index % width] += p->step;
    return p->row;
}

static struct exact *kept_result(struct reference *r, enum tensor id, int64_t row)
{
    struct probe *p = (struct probe *)r;
    if ((row + 1) * tensor(p, id)->width > MOST_ELEMENTS)
        cm_abort("the case is too large for finite differences");
    return p->results[id] + row * tensor(p, id)->width;
}

/* The forward pass's output times the backward pass's incoming gradient. */
static double objective(struct probe *p, double step)
{
    enum tensor output = last_forward->outputs[0], gradient = output == LOSS ? DLOSS : DY;
    const struct tensor_state *t = tensor(p, output);
    double sum = 0;
    p->step = step;
    cm_layer_reference(last_forward, &p->reference);
    for (int64_t i = 0; i < t->rows * t->width; i++)
        sum += p->results[output][i].value *
               p->generator->input(p->generator, gradient, i / t->width)[i % t->width];
    return sum;
}

static void compare_gradient(struct probe *p, enum tensor id)
{
    static const enum tensor input_of[TENSORS] = {
        [DX] = X, [DGATE] = GATE, [DWEIGHT] = WEIGHT, [DTABLE] = TABLE};
    struct cm_case *c = p->reference.c;
    const struct cm_buffer *buffer = tensor(p, id)->buffer;
    double kernel[MOST_ELEMENTS], largest = 0;
    cm_read(c, buffer, 0, buffer->count, kernel);
    for (int64_t i = 0; i < buffer->count; i++)
        largest = fmax(largest, fabs(p->results[id][i].value));
    /* Softmax's backward pass starts from its forward pass's result, cut to the type. */
    double limit = largest * (1e-6 + ldexp(4, -cm_dtype_bits(buffer->dtype)));

    p->moved = input_of[id];
    double step = 1e-5 * tensor(p, p->moved)->pattern.scale;
    for (p->index = 0; p->index < buffer->count; p->index++) {
        double slope = (objective(p, step) - objective(p, -step)) / (2 * step);
        if (!(fabs(p->results[id][p->index].value - slope) <= limit))
            cm_fail(c, "the reference's %s[%d] is %g, but the slope is %g", buffer->name,
                    (int)p->index, p->results[id][p->index].value, slope);
        if (!(fabs(kernel[p->index] - slope) <= 2 * limit))
            cm_wrong(c, buffer, p->index, slope, kernel[p->index]);
    }
    cm_metric(c, buffer->name, (double)p->index);
}

static void verify(struct cm_case *c)
{
    const struct form *form = ((const struct layer_case *)c->state)->form;
    if (cm_param(c, "seed") != DIFFERENCES) {
        cm_layer_verify(c);
    } else if (cm_param(c, "pass") == 0) {
        last_forward = form;
    } else {
        struct probe *p = cm_host_alloc(c, 1, sizeof *p);
        p->generator = &cm_layer_crew(c)->workers[0].reference;
        p->reference = *p->generator;
        p->reference.input = moved_input;
        p->reference.result = kept_result;
        cm_layer_reference(form, &p->reference);
        for (const enum tensor *id = form->outputs; *id; id++)
            compare_gradient(p, *id);
    }
}

/* Each row's mask is longer than the last one's. */
static void derive_harsh_logits(struct reference *r, int64_t row, double *x)
{
    const struct layer_case *s = r->c->state;
    int64_t width = r->layer->width, masked = s->tensors[TOKENS].buffer ? 0 : row * 9 % width;
    for (int64_t i = 0; i < width; i++)
        x[i] = i < masked ? -INFINITY
                          : HARSH_SCALE * cm_pattern_value(&s->tensors[X].pattern, row * width + i);
}

static void derive_token_of_share(struct reference *r, int64_t row, double *token)
{
    cm_derive_token(r, row, token);
    if (row % 5 == 1 || row % 5 == 2)
        *token = -1;
}

/* The plain reference, with the gradient's earlier value added. */
static void accumulate(struct reference *r, int64_t row)
{
    enum tensor id = r->layer->op == CM_RMSNORM_BACKWARD ? DWEIGHT : DTABLE;
    plain_form->reference(r, row);
    if (id == DWEIGHT && row > 0)
        return;
    const double *earlier = r->input(r, id, row);
    struct exact *sums = r->result(r, id, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        sums[i].value += earlier[i];
}

static void plan_share(struct cm_case *c, struct form *form)
{
    struct layer_case *s = c->state;
    form->derive[TOKENS] = derive_token_of_share;
    s->layer.wide_gradient = true;
    for (const enum tensor *id = (enum tensor[]){DWEIGHT, DTABLE, GRADIENT, 0}; *id; id++) {
        struct tensor_state *t = &s->tensors[*id];
        if (!t->buffer)
            continue;
        t->dtype = t->buffer->dtype = CM_FP32;
        t->pattern.bits = t->buffer->pattern.bits = cm_dtype_bits(CM_FP32);
        if (cm_param(c, "seed") == ACCUMULATION && *id != GRADIENT) {
            cm_give(t->buffer, 0, t->buffer->count, t->pattern);
            c->changes_inputs = true;
            form->reference = accumulate;
        }
    }
}

/* GATE stands for the addend. */
static void sum(struct reference *r, int64_t row)
{
    const double *x = r->input(r, X, row), *addend = r->input(r, GATE, row);
    struct exact *y = r->result(r, Y, row);
    for (int64_t i = 0; i < r->layer->width; i++)
        y[i] = cm_exactly(x[i] + addend[i]);
}

/* Each row's token lies in one share, and there alone the loss is not the lse. */
static double share_result(const struct cm_case *c, int64_t share, bool is_loss, int64_t row)
{
    const struct layer_case *s = c->state;
    bool differs = is_loss && share == row % s->layer.width;
    return cm_pattern_value(&s->tensors[X].pattern, 2 * (share * s->layer.rows + row) + differs);
}

static void derive_share_results(struct reference *r, int64_t row, double *x)
{
    int64_t rows = r->layer->rows;
    for (int64_t i = 0, at = 2 * row * r->layer->width; i < 2 * r->layer->width; i++, at++)
        x[i] = share_result(r->c, at / rows / 2, at / rows % 2, at % rows);
}

static void merge(struct reference *r, int64_t row)
{
    int64_t own = row % r->layer->width;
    double whole = 0;
    for (int64_t share = 0; share < r->layer->width; share++)
        whole += exp(share_result(r->c, share, false, row));
    double logit = share_result(r->c, own, false, row) - share_result(r->c, own, true, row);
    *r->result(r, LSE, row) = (struct exact){log(whole), HARSH_SCALE / 4.0};
    *r->result(r, LOSS, row) = (struct exact){log(whole) - logit, HARSH_SCALE / 4.0};
}

static void plan_without_workload(struct cm_case *c)
{
    static const struct form adding = {CM_ADD, {X, GATE}, {Y}, sum};
    static const struct form merging = {CM_MERGE_LOSSES,
                                        {X},
                                        {LSE, LOSS},
                                        merge,
                                        .derive[X] = derive_share_results,
                                        .scale[X] = 2 * HARSH_SCALE};
    struct tensor_state *x = &((struct layer_case *)c->state)->tensors[X];
    cm_layer_plan(c, cm_param(c, "seed") == MERGE ? &merging : &adding,
                  (struct cm_layer){.rows = cm_param(c, "rows"), .width = cm_param(c, "width")});
    if (cm_param(c, "seed") == MERGE) {
        x->width *= 2;
        x->buffer->count *= 2;
    }
}

static void plan(struct cm_case *c)
{
    static struct form changed;
    struct layer_case *s = c->state;
    enum trial trial = cm_param(c, "seed");
    if (trial >= SUM)
        plan_without_workload(c);
    else
        real[c->workload - wrapped]->plan(c);
    if (trial != HARSH_LOGITS && trial != SHARE && trial != ACCUMULATION)
        return;
    plain_form = s->form;
    changed = *s->form;
    s->form = &changed;
    if (trial != HARSH_LOGITS) {
        plan_share(c, &changed);
        return;
    }
    changed.derive[X] = derive_harsh_logits;
    s->tensors[X].buffer->prepared = true;
    s->precision *= HARSH_SCALE;
}

static void enqueue(struct cm_case *c)
{
    const struct layer_case *s = c->state;
    enum trial trial = cm_param(c, "seed");
    if (trial < SHARE) {
        real[c->workload - wrapped]->enqueue(c);
        return;
    }
    struct cm_layer_operands t = cm_layer_operands_now(c);
    t.addend = t.gate;
    t.accumulate = trial == ACCUMULATION;
    if (trial == SUM_IN_PLACE || s->layer.op == CM_CROSS_ENTROPY_BACKWARD) {
        void *result = t.y ? t.y : t.dx;
        cm_copy(c->stream, result, t.x,
                s->tensors[X].buffer->count * cm_dtype_size(s->layer.dtype));
        t.x = result;
    }
    ((const struct cm_layer_impl *)c->impl)->launch(c->stream, &s->layer, &t);
}

static void setup(struct cm_case *c)
{
    c->stream->device->info.cache_bytes = cm_param(c, "seed") == NO_CACHE ? 0 : 1 << 20;
    cm_layer_setup(c);
}

int main(int argc, char **argv)
{
    const struct cm_workload *workloads[MOST_WORKLOADS + 1] = {0};
    int count = 0;
    for (const struct cm_workload *const *w = cm_registry.workloads; *w; w++) {
        if ((*w)->impls != cm_layer_impls || count == MOST_WORKLOADS)
            continue;
        real[count] = *w;
        wrapped[count] = **w;
        wrapped[count].plan = plan;
        wrapped[count].setup = setup;
        wrapped[count].enqueue = enqueue;
        wrapped[count].verify = verify;
        workloads[count] = &wrapped[count];
        count++;
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
