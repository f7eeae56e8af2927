/*
 * The audit of a reduction. The ranks sample the same places of their inputs, and make the same
 * collective again in float64, so that a rank needs only the sum however many terms it has.
 */
#include "collectives/parallel/line_auditor.h"

#include "kernels/counts.h"

#include <math.h>

/* A rank's samples, over all shares; and the runs that they lie in where there is one share. */
enum { SAMPLES = 2048, RUNS = 8 };

/*
 * A share of the float64 collective has two numbers for each sample, the terms and their sizes, and
 * then a known term from each rank. That shows a collective that loses a rank in both.
 */
static int64_t share_length(int64_t samples)
{
    return 2 * samples + 1;
}

void cm_sums_plan(struct cm_line_audit *a)
{
    struct cm_case *c = a->c;
    a->most_sums = 2 * SAMPLES + 3 * (int64_t)c->ranks;
    a->sums = cm_scratch(c, "audit's sums", CM_FP64, 2 * a->most_sums);
    a->host_sums = cm_host_alloc(c, a->most_sums, sizeof *a->host_sums);
    a->samples = cm_host_alloc(c, a->most_sums, sizeof *a->samples);
}

/* All its ranks have made the same reductions on a communicator, whatever they made on others. */
static struct cm_audit_turn next_turn(struct cm_line_audit *a, const struct cm_comm *comm)
{
    for (struct cm_audited_comm *known = a->comms; known < a->comms + CM_AUDITED_COMMS; known++) {
        if (known->comm && known->comm != comm)
            continue;
        known->comm = comm;
        return (struct cm_audit_turn){known->reductions++, cm_param(a->c, "seed")};
    }
    cm_abort("the audit has room for %d communicators", CM_AUDITED_COMMS);
}

static int64_t shares_of(const struct cm_move *move)
{
    return move->call.collective == CM_REDUCE_SCATTER ? move->comm->ranks : 1;
}

/* A run in each share, or runs at even steps, since a library cuts a buffer among its channels. */
static struct cm_view choose_samples(struct cm_line_audit *a, const struct cm_move *move)
{
    const struct cm_call *call = &move->call;
    struct cm_audit_turn turn = next_turn(a, move->comm);
    int64_t rows = shares_of(move), stride = call->count;
    if (rows == 1 && call->count > SAMPLES) {
        rows = RUNS;
        stride = call->count / RUNS;
    }
    int64_t room = shares_of(move) > 1 ? stride : call->count - (rows - 1) * stride;
    struct cm_extent run = cm_choose_extent(&turn, room, SAMPLES / rows);
    return (struct cm_view){"result", call->send, call->dtype, run.first, rows, run.count, stride};
}

static int64_t samples_in_share(const struct cm_line_audit *a, const struct cm_move *move)
{
    return a->sampled.rows * a->sampled.width / shares_of(move);
}

void cm_sums_begin(struct cm_line_audit *a, const struct cm_move *move)
{
    a->sampled = choose_samples(a, move);
    cm_view_read(a->c->stream, &a->sampled, a->samples);
    int64_t count = samples_in_share(a, move), length = share_length(count);
    for (int64_t share = 0; share < shares_of(move); share++) {
        double *terms = a->host_sums + share * length;
        for (int64_t i = 0; i < count; i++) {
            terms[i] = a->samples[share * count + i];
            terms[count + i] = fabs(terms[i]);
        }
        terms[2 * count] = move->comm->rank + 1;
    }
    cm_write(a->c, a->sums, 0, shares_of(move) * length, a->host_sums);
}

/*
 * In any order, no partial sum is larger than that of the terms of one sign, and each may be cut
 * to the type instead of rounded. Nothing tighter holds: a ring's long sum in 16 bits does stall.
 */
static double allowed_error(enum cm_dtype dtype, int ranks, double sum, double sizes)
{
    if (cm_dtype_is_integer(dtype))
        return 0;
    double cut = fmax(ldexp(2, -cm_dtype_bits(dtype)), 0x1p-50);
    return (ranks - 1) * (cut * (sizes + fabs(sum)) / 2 + 2 * cm_least_error(dtype));
}

static void judge(struct cm_line_audit *a, const struct cm_move *move, const struct cm_view *w)
{
    int ranks = move->comm->ranks;
    int64_t count = w->rows * w->width;
    const double *sums = a->host_sums, known = ranks * (ranks + 1.0) / 2;
    if (sums[2 * count] != known) {
        cm_wrong_because(a->c, "sum of ranks", 0, known, sums[2 * count],
                         "%s: the sum of the ranks' numbers is %.17g, expected %.17g",
                         cm_move_name(a, move).text, sums[2 * count], known);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        double allowed = allowed_error(w->dtype, ranks, sums[i], sums[count + i]);
        double error = fabs(a->samples[i] - sums[i]);
        if (!(error <= allowed)) {
            cm_view_wrong(a->c, cm_move_name(a, move).text, w, i, sums[i], a->samples[i]);
            return;
        }
    }
}

void cm_sums_conclude(struct cm_line_audit *a, const struct cm_move *move)
{
    struct cm_case *c = a->c;
    const struct cm_call *made = &move->call;
    struct cm_comm *comm = move->comm;
    int64_t length = share_length(samples_in_share(a, move));
    struct cm_call call = {made->collective,
                           CM_FP64,
                           length,
                           cm_at(c, a->sums, 0),
                           cm_at(c, a->sums, a->most_sums),
                           CM_SUM};
    comm->impl->collective(comm, c->stream, &call);
    struct cm_view result = a->sampled;
    result.tensor = made->receive;
    result.rows /= shares_of(move);
    cm_read(c, a->sums, a->most_sums, length, a->host_sums);
    cm_view_read(c->stream, &result, a->samples);
    judge(a, move, &result);
}
