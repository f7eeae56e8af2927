/* Feeds the references from the generator: to prepare inputs, and to judge every output. */
#include "kernels/layers/verify.h"

/* Rows cross to and from the device in slabs of about so many elements. */
enum { SLAB_ELEMENTS = 1 << 18 };

static int64_t slab_rows(const struct tensor_state *t, int64_t first)
{
    int64_t rows = (SLAB_ELEMENTS + t->width - 1) / t->width;
    return rows < t->rows - first ? rows : t->rows - first;
}

static const double *generate(struct reference *r, enum tensor id, int64_t row)
{
    const struct layer_case *s = r->c->state;
    const struct tensor_state *t = &s->tensors[id];
    struct cursor *cursor = &((struct verifier *)r)->cursors[id];
    double *values = cursor->input;
    if (cursor->input_row == row)
        return values;
    cursor->input_row = row;
    if (s->form->derive[id]) {
        s->form->derive[id](r, row, values);
    } else {
        struct cm_pattern pattern = t->pattern;
        for (int64_t i = 0; i < t->width; i++)
            values[i] = cm_pattern_value(&pattern, row * t->width + i);
    }
    /* As the device holds them: a pattern is exact, but for what fp16 makes subnormal. */
    if (s->form->derive[id] || t->dtype == CM_FP16) {
        for (int64_t i = 0; i < t->width; i++) {
            union {
                double widest;
                float single;
                uint32_t word;
                uint16_t half;
            } element;
            cm_store(t->dtype, &element, 0, values[i]);
            values[i] = cm_load(t->dtype, &element, 0);
        }
    }
    return values;
}

static const double *read_back(struct verifier *v, enum tensor id, int64_t row)
{
    const struct tensor_state *t = &((struct layer_case *)v->reference.c->state)->tensors[id];
    struct cursor *cursor = &v->cursors[id];
    if (row >= cursor->slab_end) {
        cursor->slab_first = row;
        cursor->slab_end = row + slab_rows(t, row);
        cm_read(v->reference.c, t->buffer, row * t->width, slab_rows(t, row) * t->width,
                cursor->slab);
    }
    return cursor->slab + (row - cursor->slab_first) * t->width;
}

/*
 * What a plug-in may add, as a share of its terms or the master. Frameworks round once on the way
 * in a 16-bit type, and decay a weight by a rounded factor before they take the step off.
 */
static double leeway(const struct cm_case *c, enum tensor id, enum cm_dtype dtype)
{
    int roundings = !cm_is_plugged(c) ? 0 : id == MASTER ? 2 : cm_dtype_size(dtype) == 2;
    return ldexp(roundings, -cm_dtype_bits(dtype));
}

/* Judges the row that the reference filled last. */
static void judge(struct verifier *v, enum tensor id)
{
    const struct layer_case *s = v->reference.c->state;
    const struct tensor_state *t = &s->tensors[id];
    const struct cursor *cursor = &v->cursors[id];
    if (cursor->result_row < 0 || v->wrong)
        return;
    const double *actual = read_back(v, id, cursor->result_row);
    double rounding = ldexp(1, -cm_dtype_bits(t->dtype)), worst = v->worst_share;
    double precision = s->precision + 4 * v->reference.c->slack;
    double more = leeway(v->reference.c, id, t->dtype);
    /* Below this, errors are absolute: fp16 is subnormal, or an exponential has been cut off. */
    double tiny = t->dtype == CM_FP16 ? 0x1p-14 : 0x1p-36;
    for (int64_t i = 0; i < t->width; i++) {
        struct exact exact = cursor->result[i];
        double error = fabs(actual[i] - exact.value);
        /* A copy has no terms, and nothing to round. The master's are only those of its step. */
        double size = id == MASTER ? fabs(exact.value) : exact.terms;
        double allowed = rounding * (fabs(exact.value) + tiny) +
                         precision * (exact.terms + 2 * tiny) + more * (size + tiny);
        if (error <= worst * allowed)
            continue;
        worst = error / allowed;
        if (!(worst <= 1)) {
            cm_wrong(v->reference.c, t->buffer, cursor->result_row * t->width + i, exact.value,
                     actual[i]);
            v->wrong = true;
            break;
        }
    }
    v->worst_share = worst;
    v->limit = fmax(v->limit, rounding + more + s->precision);
}

static struct exact *next_result(struct reference *r, enum tensor id, int64_t row)
{
    struct verifier *v = (struct verifier *)r;
    struct cursor *cursor = &v->cursors[id];
    judge(v, id);
    cursor->result_row = row;
    cursor->results++;
    return cursor->result;
}

struct verifier *cm_layer_verifier(struct cm_case *c)
{
    struct layer_case *s = c->state;
    struct verifier *v = cm_host_alloc(c, 1, sizeof *v);
    struct exact *spare = cm_host_alloc(c, s->layer.width, sizeof *spare);
    if (!v || !spare)
        return NULL;
    v->reference = (struct reference){c, &s->layer, generate, next_result, spare};
    for (enum tensor id = X; id < TENSORS; id++) {
        const struct tensor_state *t = &s->tensors[id];
        struct cursor *cursor = &v->cursors[id];
        *cursor = (struct cursor){
            .input = cm_host_alloc(c, t->width, sizeof *cursor->input),
            .result = cm_host_alloc(c, t->buffer ? t->width : 0, sizeof *cursor->result),
            .slab = cm_host_alloc(c, t->buffer ? slab_rows(t, 0) * t->width : 0, sizeof(double)),
            .input_row = -1,
            .result_row = -1,
        };
        if (!cursor->input || !cursor->result || !cursor->slab)
            return NULL;
    }
    return v;
}

static void prepare(struct verifier *v, enum tensor id)
{
    struct cm_case *c = v->reference.c;
    const struct tensor_state *t = &((struct layer_case *)c->state)->tensors[id];
    void *slab = v->cursors[id].slab;
    for (int64_t first = 0, rows; first < t->rows; first += rows) {
        rows = slab_rows(t, first);
        for (int64_t row = 0; row < rows; row++) {
            const double *values = generate(&v->reference, id, first + row);
            for (int64_t i = 0; i < t->width; i++)
                cm_store(t->dtype, slab, row * t->width + i, values[i]);
        }
        cm_write(c, t->buffer, first * t->width, rows * t->width, slab);
    }
}

void cm_layer_setup(struct cm_case *c)
{
    struct layer_case *s = c->state;
    const struct form *form = s->form;
    if (cm_is_plugged(c) && !s->plugged)
        cm_layer_plugin_setup(c, s);
    struct verifier *v = cm_layer_verifier(c);
    for (const enum tensor *id = form->inputs; v && *id; id++)
        if (form->derive[*id])
            prepare(v, *id);
}

void cm_layer_follow(struct cm_case *c, uint64_t change)
{
    struct layer_case *s = c->state;
    for (struct tensor_state *t = s->tensors + X; t < s->tensors + TENSORS; t++) {
        bool filled = t->buffer && !t->buffer->prepared;
        t->pattern.key = filled ? t->buffer->pattern.key : t->pattern.key ^ change;
    }
    if (change)
        cm_layer_setup(c);
}

void cm_layer_verify(struct cm_case *c)
{
    const struct layer_case *s = c->state;
    struct verifier *v = cm_layer_verifier(c);
    if (!v)
        return;
    s->form->reference(&v->reference);
    for (const enum tensor *id = s->form->outputs; *id; id++) {
        judge(v, *id);
        if (v->cursors[*id].results != s->tensors[*id].rows)
            cm_fail(c, "the reference left out rows of %s", s->tensors[*id].buffer->name);
    }
    cm_error_norms(c, v->worst_share * v->limit, v->limit);
}
