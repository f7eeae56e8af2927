/* The program, with trials round the workloads of kernels/layers. The case's seed picks one. */
#include "config.h"

#include "kernels/layers/verify.h"
#include "src/cli/options.h"

/* In the order of TRIALS in layer_cases.py. */
enum trial {
    DIFFERENCES,  /* a backward pass, after its forward pass, against finite differences of that */
    NO_CACHE,     /* so that the CPU's stores stream */
    HARSH_LOGITS, /* hundreds apart, and for softmax partly masked */
};

enum { MOST_WORKLOADS = 16, MOST_ELEMENTS = 512, HARSH_SCALE = 64 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static const struct cm_workload *real[MOST_WORKLOADS];
static const struct form *last_forward;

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
    last_forward->reference(&p->reference);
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
        p->generator = &cm_layer_verifier(c)->reference;
        p->reference = *p->generator;
        p->reference.input = moved_input;
        p->reference.result = kept_result;
        form->reference(&p->reference);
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

static void plan(struct cm_case *c)
{
    static struct form harsh;
    struct layer_case *s = c->state;
    real[c->workload - wrapped]->plan(c);
    if (cm_param(c, "seed") != HARSH_LOGITS)
        return;
    harsh = *s->form;
    harsh.derive[X] = derive_harsh_logits;
    s->form = &harsh;
    s->tensors[X].buffer->prepared = true;
    s->precision *= HARSH_SCALE;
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
        wrapped[count].verify = verify;
        workloads[count] = &wrapped[count];
        count++;
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
