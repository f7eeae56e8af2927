/*
 * C = A B^T on a grid of ranks, each of which ends with one block of C. k is cut into panels, which
 * the grid's columns (for A) and rows (for B) own in turn. Each panel's owners broadcast it, A's
 * along their rows and B's down their columns, while the one before is multiplied.
 */
#include "collectives/parallel/line.h"
#include "collectives/parallel/parts.h"
#include "kernels/counts.h"
#include "kernels/gemm/gemm.h"

#include <inttypes.h>

enum { SLOTS = 2, PANEL_ALIGNMENT = 256 };

/* A or B, as this rank has it. Each panel is a dense matrix, `stride` elements from the next. */
struct factor {
    int sharers, place; /* the ranks that need the same rows, and this one among them */
    int64_t first_row, rows, stride;
    struct cm_pattern pattern; /* of those rows, whole */
    struct cm_buffer *own, *staging;
    struct cm_comm *comm;
};

struct state {
    struct cm_gemm whole;
    int64_t width, panels; /* the last may be narrower */
    struct factor a, b;
    struct cm_buffer *c, *workspace;
    void *plans[2]; /* for a whole panel, and for a narrower one */
    struct cm_line line;
    struct cm_event *arrived[SLOTS];
    struct cm_gemm_check check;
};

static const char *const grid_names[] = {"auto", NULL};

static const struct cm_param params[] = {
    CM_GEMM_DTYPE_PARAM,
    {"m", CM_NUMBER, "2048", "32768", "rows of A and C; divided among the grid's rows"},
    {"n", CM_NUMBER, "1024", "32768", "columns of C; divided among the grid's columns"},
    {"k", CM_NUMBER, "1024", "16384", "length of each sum"},
    {"panel", CM_NUMBER, "128", "2048", "how much of k is broadcast and multiplied at a time"},
    {"grid_rows", CM_NUMBER, "auto", .help = "of ranks; auto: as square a grid as the count allows",
     .choices = grid_names, .min = 1, .max = INT32_MAX},
    {"wide_output", CM_BOOLEAN, "false", .help = "C is fp32 where A and B have 16 bits"},
    CM_OVERLAP_PARAM,
    CM_SCALE_PARAM("weak: m counts for each of the grid's rows, and n for each of its columns"),
    {0},
};

static int squarest_rows(int ranks)
{
    int rows = 1;
    for (int trial = 2; trial <= ranks / trial; trial++)
        rows = ranks % trial ? rows : trial;
    return rows;
}

static int64_t width_of(const struct state *s, int64_t panel)
{
    return cm_smaller(s->width, s->whole.k - panel * s->width);
}

static struct cm_gemm product_of(const struct state *s, int64_t width)
{
    return (struct cm_gemm){s->whole.dtype,
                            s->a.rows,
                            s->b.rows,
                            width,
                            .wide_output = s->whole.wide_output,
                            .accumulates = s->panels > 1};
}

/* The two factors' sharers cross: A's rows are divided among B's sharers, and B's among A's. */
static void declare_factor(struct cm_case *c, struct factor *f, const struct factor *other,
                           int64_t all_rows)
{
    const struct state *s = c->state;
    bool is_a = f == &s->a;
    enum cm_dtype dtype = s->whole.dtype;
    f->first_row = cm_share_start(all_rows, other->sharers, other->place);
    f->rows = cm_share_start(all_rows, other->sharers, other->place + 1) - f->first_row;
    f->stride = cm_padded(cm_product(f->rows, s->width), PANEL_ALIGNMENT / cm_dtype_size(dtype));
    f->pattern = cm_pattern(c, CM_UNIFORM, dtype, !is_a);
    f->pattern.offset = cm_product(f->first_row, s->whole.k);
    int64_t owned = cm_part_length(s->panels, f->sharers, f->place);
    f->own = cm_prepared(c, is_a ? "A" : "B", dtype, cm_product(owned, f->stride));
    f->staging = cm_scratch(c, is_a ? "A's staging" : "B's staging", dtype,
                            f->sharers > 1 ? cm_product(SLOTS, f->stride) : 0);
}

static bool lay_out_grid(struct cm_case *c, struct state *s)
{
    int rows =
        cm_param(c, "grid_rows") < 0 ? squarest_rows(c->ranks) : (int)cm_param(c, "grid_rows");
    if (c->ranks % rows) {
        cm_skip(c, "grid_rows is %d, which does not divide %d ranks", rows, c->ranks);
        return false;
    }
    int columns = c->ranks / rows;
    s->a = (struct factor){columns, c->rank % columns};
    s->b = (struct factor){rows, c->rank / columns};
    if (cm_param(c, "scale")) {
        s->whole.m = cm_product(s->whole.m, rows);
        s->whole.n = cm_product(s->whole.n, columns);
    }
    if (s->whole.m < rows)
        cm_skip(c, "m is %" PRId64 ", too small for a grid of %d rows", s->whole.m, rows);
    else if (s->whole.n < columns)
        cm_skip(c, "n is %" PRId64 ", too small for a grid of %d columns", s->whole.n, columns);
    return s->whole.m >= rows && s->whole.n >= columns;
}

/*
 * C is rounded once for each panel, so the check's limit rises with their number while one panel's
 * part in the sum falls. Up to here, a lost one is still as large as the limit.
 */
static int64_t most_panels(enum cm_dtype output)
{
    return INT64_C(1) << cm_smaller(cm_dtype_bits(output) - 2, 14);
}

static void count_work(struct cm_case *c, const struct state *s)
{
    const struct cm_gemm *p = &s->whole;
    double size = cm_dtype_size(p->dtype), m = p->m, n = p->n, k = p->k;
    double rows = s->b.sharers, columns = s->a.sharers;
    double bytes =
        size * k * (m / rows + n / columns) + cm_dtype_size(s->c->dtype) * m * n / c->ranks;
    c->work = (struct cm_work){2 * m * n * k / c->ranks, bytes, p->dtype};
    cm_metric(c, "sent_bytes", size * k * (m * (columns - 1) + n * (rows - 1)) / c->ranks);
    cm_metric(c, "grid_rows", rows);
    cm_metric(c, "grid_columns", columns);
    cm_metric(c, "panels", (double)s->panels);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_gemm *p = &s->whole;
    s->whole = (struct cm_gemm){cm_param(c, "dtype"), cm_param(c, "m"), cm_param(c, "n"),
                                cm_param(c, "k"), .wide_output = cm_param(c, "wide_output")};
    s->width = cm_smaller(cm_param(c, "panel"), p->k);
    s->panels = (p->k - 1) / s->width + 1;
    enum cm_dtype output = cm_gemm_types(p).c;
    if (s->panels > most_panels(output)) {
        cm_refuse(c,
                  "k=%" PRId64 " makes %" PRId64
                  " panels, and a C of %s is rounded too often to be "
                  "verified with more than %" PRId64 ": raise panel%s",
                  p->k, s->panels, cm_dtype_names[output], most_panels(output),
                  cm_dtype_size(output) == 2 ? ", or set wide_output=true" : "");
        return;
    }
    if (!lay_out_grid(c, s))
        return;
    declare_factor(c, &s->a, &s->b, p->m);
    declare_factor(c, &s->b, &s->a, p->n);
    s->c = cm_output(c, "C", output, cm_product(s->a.rows, s->b.rows));
    struct cm_gemm first = product_of(s, s->width),
                   last = product_of(s, width_of(s, s->panels - 1));
    s->workspace = cm_gemm_prepare(c, &first);
    struct cm_error why = {0};
    if (!cm_gemm_impl_of(c)->supports(&last, c->info, &why))
        cm_skip(c, "the last panel is %" PRId64 " wide: %s", last.k, why.text);
    s->check = (struct cm_gemm_check){product_of(s, p->k), s->a.pattern, s->b.pattern, s->c,
                                      (int)s->panels};
    count_work(c, s);
}

/* Where this rank multiplies a panel from. */
static void *place(const struct cm_case *c, const struct factor *f, int64_t panel)
{
    return panel % f->sharers == f->place ? cm_at(c, f->own, panel / f->sharers * f->stride)
                                          : cm_at(c, f->staging, panel % SLOTS * f->stride);
}

static void fill_panels(struct cm_case *c, const struct factor *f)
{
    const struct state *s = c->state;
    for (int64_t panel = f->place; panel < s->panels; panel += f->sharers) {
        struct cm_pattern window = f->pattern;
        window.offset += panel * s->width;
        window.run = width_of(s, panel);
        window.stride = s->whole.k;
        c->stream->device->ops->fill(c->stream, place(c, f, panel), s->whole.dtype,
                                     f->rows * window.run, &window);
    }
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    s->a.comm = cm_split(c, s->b.place, s->a.sharers);
    s->b.comm = cm_split(c, s->a.place, s->b.sharers);
    fill_panels(c, &s->a);
    fill_panels(c, &s->b);
    struct cm_gemm_layout layout = {s->a.own->alignment, s->b.own->alignment, s->c->alignment,
                                    cm_at(c, s->workspace, 0)};
    for (int narrow = 0; narrow <= (s->whole.k % s->width > 0); narrow++) {
        struct cm_gemm product = product_of(s, narrow ? s->whole.k % s->width : s->width);
        layout.untried = narrow;
        s->plans[narrow] = cm_gemm_impl_of(c)->plan(c, &product, &layout);
    }
    cm_line_setup(&s->line, c, cm_param(c, "overlap"));
    for (int slot = 0; slot < SLOTS; slot++)
        s->arrived[slot] = cm_new_event(c);
}

static void broadcast(struct cm_case *c, const struct factor *f, int64_t panel)
{
    struct state *s = c->state;
    if (!f->comm)
        return;
    void *data = place(c, f, panel);
    struct cm_move move = {f->comm,
                           {CM_BROADCAST, s->whole.dtype, f->rows * width_of(s, panel), data, data,
                            .root = (int)(panel % f->sharers), .in_place = true}};
    cm_line_start(&s->line, &move, s->arrived[panel % SLOTS]);
}

/* The compute so far includes the last product that read this panel's slots. */
static void fetch(struct cm_case *c, int64_t panel)
{
    struct state *s = c->state;
    cm_line_follow(&s->line);
    broadcast(c, &s->a, panel);
    broadcast(c, &s->b, panel);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    fetch(c, 0);
    for (int64_t panel = 0; panel < s->panels; panel++) {
        if (panel + 1 < s->panels)
            fetch(c, panel + 1);
        cm_line_await(&s->line, s->arrived[panel % SLOTS]);
        struct cm_gemm_operands operands = {place(c, &s->a, panel), place(c, &s->b, panel),
                                            cm_at(c, s->c, 0), .accumulate = panel > 0};
        if (c->part != CM_TRANSFERS_ONLY)
            cm_gemm_impl_of(c)->launch(s->plans[width_of(s, panel) < s->width], c->stream,
                                       &operands);
    }
    cm_line_drain(&s->line);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_gemm_verify(c, &s->check);
}

const struct cm_workload cm_summa_workload = {
    .name = "summa",
    .summary = "GEMM on a grid of ranks, whose panels are broadcast while others are multiplied",
    .kind = CM_OVERLAPPED,
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
