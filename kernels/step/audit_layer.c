/*
 * The audit of a layer. Its workload's reference runs on a smaller layer, whose tensors are views
 * on the real ones: some rows, or some columns where the sums run down them.
 */
#include "kernels/layers/case.h"
#include "kernels/step/auditor.h"

#include <inttypes.h>

/* In elements: read at once, and summed down in one launch on average. */
enum { SLAB = 1 << 16, AFFORDABLE = 1 << 20 };
enum { FEWEST_ROWS = 4, MOST_LOOKUPS = 32 };

static const struct operation {
    const char *name;
    const struct form *form;
    enum tensor exponent; /* what it takes exponentials of */
    bool divisible;       /* its columns do not depend on each other */
} operations[] = {
    [CM_RMSNORM] = {"rmsnorm", &cm_rmsnorm_forms[0]},
    [CM_RMSNORM_BACKWARD] = {"rmsnorm's backward pass", &cm_rmsnorm_forms[1]},
    [CM_SOFTMAX] = {"softmax", &cm_softmax_forms[0], X},
    [CM_SOFTMAX_BACKWARD] = {"softmax's backward pass", &cm_softmax_forms[1]},
    [CM_SWIGLU] = {"swiglu", &cm_swiglu_forms[0], GATE, true},
    [CM_SWIGLU_BACKWARD] = {"swiglu's backward pass", &cm_swiglu_forms[1], GATE, true},
    [CM_ROPE] = {"rope", &cm_rope_forms[0]},
    [CM_ROPE_BACKWARD] = {"rope's backward pass", &cm_rope_forms[1]},
    [CM_CROSS_ENTROPY] = {"cross_entropy", &cm_cross_entropy_forms[0], X},
    [CM_CROSS_ENTROPY_BACKWARD] = {"cross_entropy's backward pass", &cm_cross_entropy_forms[1], X},
    [CM_EMBEDDING] = {"embedding", &cm_embedding_forms[0], .divisible = true},
    [CM_EMBEDDING_BACKWARD] = {"embedding's backward pass", &cm_embedding_forms[1],
                               .divisible = true},
    [CM_ADAMW] = {"adamw", &cm_adamw_forms[1], .divisible = true},
    [CM_RMSNORM_ROPE] = {"rmsnorm and rope", &cm_fusion_form},
    [CM_ADD] = {"add"},
    [CM_MERGE_LOSSES] = {"merging of losses"},
};

struct part {
    struct cm_view view; /* the smaller layer's tensor */

    double *slab; /* as an input */
    struct cm_extent held;
    int64_t slab_rows;

    struct exact *results; /* as an output */
    struct cm_extent kept;
};

struct feed {
    struct reference reference; /* first, so that it leads back here */
    struct cm_audit *audit;
    const struct operation *operation;
    const struct cm_layer *whole;
    struct cm_layer layer;
    struct cm_extent rows, columns; /* of the whole, that the smaller layer has */
    struct cm_extent checked;       /* those of its own rows whose results count */
    struct part parts[TENSORS];
    struct exact *discarded;
    double largest, largest_exponent; /* of the finite inputs */
};

/* ---- Where to look ---- */

static int64_t budget(const struct cm_layer *layer)
{
    return (int64_t)fmin(fmax((double)layer->rows * layer->width / 256, 0x1p13), 0x1p16);
}

/* Whole positions, or some heads of one. */
static void choose_heads(struct feed *f, struct cm_audit_turn *turn, int64_t wanted)
{
    int64_t each = f->whole->position_rows;
    struct cm_extent positions = cm_choose_extent(turn, f->whole->rows / each, wanted / each);
    struct cm_extent heads = cm_choose_extent(turn, each, wanted);
    f->rows =
        (struct cm_extent){positions.first * each + heads.first, positions.count * heads.count};
    f->layer.first_position += positions.first;
    f->layer.position_rows = heads.count;
}

static void choose_part(struct feed *f, struct cm_audit_turn *turn)
{
    const struct cm_layer *whole = f->whole;
    bool scatters = whole->op == CM_EMBEDDING_BACKWARD;
    int64_t width = !f->operation->divisible ? whole->width
                    : scatters               ? AFFORDABLE / (whole->rows + whole->vocab)
                                             : budget(whole) / cm_smaller(FEWEST_ROWS, whole->rows);
    f->columns = cm_choose_extent(turn, whole->width, width);
    int64_t rows = (int64_t)fmax((double)budget(whole) / f->columns.count, FEWEST_ROWS);
    if (whole->op == CM_ROPE || whole->op == CM_ROPE_BACKWARD || whole->op == CM_RMSNORM_ROPE)
        choose_heads(f, turn, rows);
    else
        f->rows = cm_choose_extent(
            turn, whole->rows, whole->op == CM_EMBEDDING ? cm_smaller(rows, MOST_LOOKUPS) : rows);

    f->checked = (struct cm_extent){0, f->rows.count};
    if (f->operation->form->sums_down &&
        (scatters || cm_turn_affords(turn, whole->rows * whole->width, AFFORDABLE))) {
        f->checked = f->rows;
        f->rows = (struct cm_extent){0, whole->rows};
    }
    f->layer.rows = f->rows.count;
    f->layer.width = f->columns.count;
}

static bool follows_rows(enum shape shape)
{
    return shape == MATRIX || shape == ONE_COLUMN;
}

static struct cm_view view_of(const struct feed *f, const struct cm_layer_operands *x,
                              enum tensor id)
{
    struct operand own = cm_layer_operand(&f->layer, id);
    int64_t stride = cm_layer_operand(f->whole, id).width;
    int64_t first = (follows_rows(own.shape) ? f->rows.first * stride : 0) +
                    (own.shape == ONE_COLUMN ? 0 : f->columns.first);
    const void *tensor;
    memcpy(&tensor, (const char *)x + own.offset, sizeof tensor);
    return (struct cm_view){own.name, tensor, own.dtype, first, own.rows, own.width, stride};
}

/* ---- Feeding the reference ---- */

static void note_sizes(struct feed *f, enum tensor id, const double *values, int64_t count)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(values[i]) > largest && isfinite(values[i]))
            largest = fabs(values[i]);
    f->largest = fmax(f->largest, largest);
    if (id == f->operation->exponent || id == LSE)
        f->largest_exponent = fmax(f->largest_exponent, largest);
}

/* The references use them as indices. */
static void check_tokens(struct feed *f, double *tokens, int64_t count)
{
    int64_t limit = f->operation->divisible ? f->whole->vocab : f->whole->width;
    for (int64_t i = 0; i < count; i++) {
        if (tokens[i] < -1 || tokens[i] >= (double)limit) {
            cm_audit_give_up(f->audit, "a token lies outside the vocabulary");
            tokens[i] = -1;
        }
    }
}

static const double *input(struct reference *r, enum tensor id, int64_t row)
{
    struct feed *f = (struct feed *)r;
    struct part *part = &f->parts[id];
    if (row < part->held.first || row >= part->held.first + part->held.count) {
        int64_t first = cm_smaller(row, part->view.rows - part->slab_rows);
        part->held = (struct cm_extent){first, part->slab_rows};
        struct cm_view slab = cm_view_rows(part->view, part->held);
        cm_view_read(r->c->stream, &slab, part->slab);
        if (id == TOKENS)
            check_tokens(f, part->slab, slab.rows);
        else if (f->operation->exponent)
            note_sizes(f, id, part->slab, slab.rows * slab.width);
    }
    return part->slab + (row - part->held.first) * part->view.width;
}

static struct exact *result(struct reference *r, enum tensor id, int64_t row)
{
    struct feed *f = (struct feed *)r;
    const struct part *part = &f->parts[id];
    row -= part->kept.first;
    return row >= 0 && row < part->kept.count ? part->results + row * part->view.width
                                              : f->discarded;
}

/* An embedding reads its table in no order, and its backward pass dy. */
static void open_input(struct feed *f, const struct cm_layer_operands *x, enum tensor id)
{
    struct part *part = &f->parts[id];
    struct cm_view w = part->view = view_of(f, x, id);
    int64_t rows = id == TABLE                             ? 1
                   : id == ANGLES                          ? f->layer.rows / f->layer.position_rows
                   : f->whole->op == CM_EMBEDDING_BACKWARD ? w.rows
                                                           : cm_pieces(SLAB, w.width);
    part->slab_rows = cm_smaller(rows, w.rows);
    part->slab = cm_audit_room(f->audit, part->slab_rows * w.width, sizeof *part->slab);
}

/* A sum down the rows is of no use unless the smaller layer has them all. */
static void open_output(struct feed *f, const struct cm_layer_operands *x, enum tensor id)
{
    struct part *part = &f->parts[id];
    part->view = view_of(f, x, id);
    if (follows_rows(cm_layer_operand(&f->layer, id).shape))
        part->kept = f->checked;
    else if (f->rows.count == f->whole->rows)
        part->kept.count = part->view.rows;
    part->results =
        cm_audit_room(f->audit, part->kept.count * part->view.width, sizeof *part->results);
}

/* ---- What the results may be ---- */

/*
 * As for the workloads, with more for what their inputs lack. An exponential errs in proportion to
 * its argument. A thread's long sum down the rows can err one way throughout, if they are alike.
 */
static double precision(const struct feed *f, enum tensor id)
{
    double along = f->operation->form->sums_along ? (double)f->whole->width : 0;
    double down = id == DWEIGHT || id == DTABLE ? (double)f->whole->rows : 0;
    return CM_FP32_UNIT * (64 + 4 * sqrt(fmax(along, down)) + down / 4 + 8 * f->largest_exponent);
}

static void expect(const struct feed *f, enum tensor id, bool accumulates)
{
    const struct part *part = &f->parts[id];
    struct cm_view view = cm_view_rows(part->view, part->kept);
    const double *before = accumulates ? cm_audit_read(f->audit, view) : NULL;
    struct cm_expected *bounds = cm_audit_expect(f->audit, view);
    /* A CPU's exponentials stop at 2^-64, and as many as three inputs may multiply one. */
    double least = f->operation->exponent ? 0x1p-62 * pow(1 + f->largest, 3) : 0x1p-110;
    double share = precision(f, id);
    for (int64_t i = 0; i < view.rows * view.width; i++) {
        struct exact exact = part->results[i];
        double earlier = before ? before[i] : 0;
        bounds[i] = (struct cm_expected){exact.value + earlier,
                                         share * (exact.terms + fabs(earlier)) + least};
    }
}

static void expect_form(struct cm_audit *audit, const struct cm_layer *layer,
                        const struct cm_layer_operands *x)
{
    struct feed f = {.audit = audit, .operation = &operations[layer->op], layer, *layer};
    const struct form *form =
        layer->op == CM_ADAMW ? &cm_adamw_forms[layer->dtype != CM_FP32] : f.operation->form;
    choose_part(&f, &audit->turn);
    f.discarded = cm_audit_room(audit, f.layer.width, sizeof *f.discarded);
    f.reference = (struct reference){audit->c, &f.layer, input, result,
                                     cm_audit_room(audit, f.layer.width, sizeof(struct exact))};
    for (const enum tensor *id = form->inputs; *id; id++)
        open_input(&f, x, *id);
    for (const enum tensor *id = form->outputs; *id; id++)
        open_output(&f, x, *id);
    cm_layer_reference(form, &f.reference);
    for (const enum tensor *id = form->outputs; *id; id++)
        if (f.parts[*id].kept.count)
            expect(&f, *id, x->accumulate && (*id == DWEIGHT || *id == DTABLE));
}

/* ---- Those that no workload has ---- */

static void expect_sum(struct cm_audit *audit, const struct cm_layer *layer,
                       const struct cm_layer_operands *x)
{
    struct cm_extent run =
        cm_choose_extent(&audit->turn, layer->rows * layer->width, budget(layer));
    struct cm_view y = {"y", x->y, layer->dtype, run.first, 1, run.count};
    const double *a = cm_audit_read(audit, cm_view_of(y, "x", x->x, y.dtype));
    const double *b = cm_audit_read(audit, cm_view_of(y, "addend", x->addend, y.dtype));
    struct cm_expected *bounds = cm_audit_expect(audit, y);
    for (int64_t i = 0; i < run.count; i++)
        bounds[i] = (struct cm_expected){a[i] + b[i], 4 * CM_FP32_UNIT * fabs(a[i] + b[i])};
}

/* A share's lse less its loss is the token's logit, or zero if another share has that. */
static void expect_merged(struct cm_audit *audit, const struct cm_layer *layer,
                          const struct cm_layer_operands *x)
{
    int64_t shares = layer->width;
    struct cm_extent run = cm_choose_extent(&audit->turn, layer->rows, budget(layer) / shares);
    struct cm_view rows = {"lse", x->lse, CM_FP32, run.first, 1, run.count};
    const double *given = cm_audit_read(
        audit, (struct cm_view){"x", x->x, CM_FP32, run.first, 2 * shares, run.count, layer->rows});
    double *lses = cm_audit_room(audit, shares, sizeof *lses);
    struct exact *spare = cm_audit_room(audit, shares, sizeof *spare);
    struct cm_expected *lse = cm_audit_expect(audit, rows);
    struct cm_expected *loss = cm_audit_expect(audit, cm_view_of(rows, "loss", x->loss, CM_FP32));
    for (int64_t i = 0; i < run.count; i++) {
        double logit = 0, sizes = 0;
        for (int64_t share = 0; share < shares; share++) {
            lses[share] = given[2 * share * run.count + i];
            double term = lses[share] - given[(2 * share + 1) * run.count + i];
            logit += term;
            sizes += fabs(term);
        }
        double whole = cm_softmax_row(lses, shares, spare);
        double slack = CM_FP32_UNIT * (64 + 8 * ((double)shares + fabs(whole) + sizes));
        lse[i] = (struct cm_expected){whole, slack};
        loss[i] = (struct cm_expected){whole - logit, slack};
    }
}

void cm_audit_layer(struct cm_audit *audit, const struct cm_layer *layer,
                    const struct cm_layer_operands *x)
{
    if (!cm_audit_begin(audit, (int64_t[CM_SHAPE_NUMBERS]){layer->op, layer->rows, layer->width},
                        "%s of %" PRId64 " x %" PRId64, operations[layer->op].name, layer->rows,
                        layer->width))
        return;
    if (layer->op == CM_ADD)
        expect_sum(audit, layer, x);
    else if (layer->op == CM_MERGE_LOSSES)
        expect_merged(audit, layer, x);
    else
        expect_form(audit, layer, x);
}
