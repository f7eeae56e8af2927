/* From the ranks' pairs to a row for each hop count. The pairs stay where they are. */
#include "config.h"

#include "src/division/pairs.h"

#include "src/division/quantiles.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

/* What the pairs of one class come to. */
struct tally {
    struct cm_verdict verdict;
    enum cm_sameness sameness;
    double pairs, samples, mean_s, longest_s, widest;
    struct cm_quantiles time_s;
    double usual_s, p99_s, quiet_s, quiet_p99_s;
};

bool cm_pair_counts(const struct cm_pairs *pairs, const struct cm_pair_row *row)
{
    return row->round >= pairs->first_counted && !isnan(row->time_s);
}

/* Each pair is its source's to count. */
static bool is_own(const struct cm_pairs *pairs, const struct cm_pair_row *row, int tier)
{
    return row->source == pairs->job->team->rank && cm_hop_class(row->hops) == tier;
}

#define COLUMN(name) offsetof(struct cm_pair_row, name)

static struct cm_quantiles quantiles_of(const struct cm_pairs *pairs, int tier, size_t column,
                                        bool baseline)
{
    const struct cm_pair_row *met = pairs->met.data;
    double *values = cm_allocate(pairs->met.count, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < pairs->met.count; i++)
        if (is_own(pairs, &met[i], tier) && !isnan(met[i].time_s) &&
            (met[i].round < pairs->first_counted) == baseline)
            memcpy(&values[count++], (const char *)&met[i] + column, sizeof *values);
    struct cm_quantiles quantiles = cm_team_quantiles(pairs->job->team, values, count);
    free(values);
    return quantiles;
}

/* That of the first rank that has the worst. A rank that `has` none is left out. */
static struct cm_verdict agree(const struct cm_team *team, struct cm_verdict verdict, bool has)
{
    double worst = verdict.status;
    cm_team_max(team, &worst, 1);
    int first = cm_team_first(team, has && verdict.status == worst);
    cm_team_broadcast(team, &verdict, sizeof verdict, first < 0 ? 0 : first);
    return verdict;
}

static struct tally count_class(const struct cm_pairs *pairs, int tier)
{
    enum { PAIRS, MEANS, SUMS };
    enum { FEWEST_SAMPLES, LONGEST, WIDEST, SAMENESS, MOSTS };
    const struct cm_team *world = pairs->job->team;
    const struct cm_pair_row *met = pairs->met.data;
    double sums[SUMS] = {0}, mosts[MOSTS] = {-INFINITY, [SAMENESS] = pairs->sameness[tier]};
    for (size_t i = 0; i < pairs->met.count; i++) {
        if (!is_own(pairs, &met[i], tier) || met[i].round < pairs->first_counted)
            continue;
        sums[PAIRS]++;
        sums[MEANS] += met[i].time_mean_s;
        mosts[FEWEST_SAMPLES] = fmax(mosts[FEWEST_SAMPLES], (double)-met[i].samples);
        mosts[LONGEST] = fmax(mosts[LONGEST], met[i].time_s);
        mosts[WIDEST] = fmax(mosts[WIDEST], isnan(met[i].time_ci) ? INFINITY : met[i].time_ci);
    }
    struct tally tally = {agree(world, pairs->verdicts[tier], sums[PAIRS] > 0)};
    cm_team_sum(world, sums, SUMS);
    cm_team_max(world, mosts, MOSTS);
    tally.sameness = (enum cm_sameness)mosts[SAMENESS];
    tally.pairs = sums[PAIRS];
    tally.mean_s = sums[MEANS] / sums[PAIRS];
    tally.samples = -mosts[FEWEST_SAMPLES];
    tally.longest_s = mosts[LONGEST];
    tally.widest = isfinite(mosts[WIDEST]) ? mosts[WIDEST] : NAN;
    tally.time_s = quantiles_of(pairs, tier, COLUMN(time_s), false);
    if (pairs->first_counted) {
        tally.p99_s = quantiles_of(pairs, tier, COLUMN(time_p99_s), false).median;
        tally.quiet_s = quantiles_of(pairs, tier, COLUMN(time_s), true).median;
        tally.quiet_p99_s = quantiles_of(pairs, tier, COLUMN(time_p99_s), true).median;
    }
    return tally;
}

/*
 * A healthy pair's time: the first quartile, since one slow node of four is in half the pairs.
 * A longer path is never the faster, so a class of few pairs is also held against those further.
 */
static void find_usual(struct tally *tallies, double *usual_s)
{
    double further_s = NAN;
    for (int tier = CM_HOP_CLASSES - 1; tier >= 0; tier--) {
        usual_s[tier] = tallies[tier].pairs ? tallies[tier].time_s.first_quartile : NAN;
        if (tier > 0 && tier < cm_hop_class(CM_UNKNOWN_HOPS))
            usual_s[tier] = further_s = fmin(further_s, usual_s[tier]);
        tallies[tier].usual_s = usual_s[tier];
    }
}

static void add_figures(struct cm_summary_row *row, json_t *metrics, const struct cm_pairs *pairs,
                        const struct tally *tally, const struct cm_work *work)
{
    row->verified = cm_format("full");
    row->samples = (int64_t)tally->samples;
    row->stop_reason = cm_format("%s", tally->verdict.stop_reason);
    row->time_s = tally->time_s.median;
    row->time_mean_s = tally->mean_s;
    row->time_ci = tally->widest;
    row->bytes_per_s = row->time_s > 0 ? work->bytes / row->time_s : NAN;
    row->busbw_bytes_per_s = row->bytes_per_s * work->bus_factor;
    cm_json_set_number(metrics, "usual_time_s", tally->usual_s);
    cm_json_set_number(metrics, "worst_time_s", tally->longest_s);
    cm_json_set_number(metrics, "worst_bytes_per_s", work->bytes / tally->longest_s);
    if (pairs->schedule.kind == CM_BISECTION || pairs->schedule.kind == CM_HALVES)
        cm_json_set_number(metrics, "total_bytes_per_s", pairs->total_bytes_per_s);
    if (pairs->schedule.kind == CM_BISECTION)
        cm_json_set_number(metrics, "least_total_bytes_per_s",
                           isnan(pairs->total_bytes_per_s) ? NAN : pairs->least_total_bytes_per_s);
    if (pairs->first_counted) {
        cm_json_set_number(metrics, "p99_s", tally->p99_s);
        cm_json_set_number(metrics, "quiet_time_s", tally->quiet_s);
        cm_json_set_number(metrics, "quiet_p99_s", tally->quiet_p99_s);
        cm_json_set_number(metrics, "slowdown", row->time_s / tally->quiet_s);
        cm_json_set_number(metrics, "load_bytes_per_s", pairs->load_bytes_per_s);
    }
}

static void add_row(struct cm_outcome *outcome, const struct cm_pairs *pairs,
                    const struct tally *tally, int tier, json_t *suspects)
{
    struct cm_instance *instance = &outcome->own.instance;
    instance->status = tally->verdict.status;
    instance->reason = tally->verdict.reason;
    instance->sameness = tally->sameness;
    struct cm_summary_row *row = cm_outcome_add_row(outcome, pairs->job);
    json_t *metrics =
        json_pack("{s:o, s:I, s:i}", "hops",
                  cm_hops_json(tier == cm_hop_class(CM_UNKNOWN_HOPS) ? CM_UNKNOWN_HOPS : tier),
                  "pairs", (json_int_t)tally->pairs, "rounds", pairs->rounds);
    if (pairs->schedule.kind == CM_SCAN)
        json_object_set_new(
            metrics, "sampled",
            json_boolean(pairs->partners || cm_schedule_is_sampled(&pairs->schedule)));
    if (instance->status == CM_OK)
        add_figures(row, metrics, pairs, tally, &instance->c.work);
    json_object_update(metrics, suspects);
    cm_add_metrics(row, metrics);
}

void cm_summarise_pairs(const struct cm_pairs *pairs, struct cm_outcome *outcome)
{
    const struct cm_team *world = pairs->job->team;
    const struct cm_pair_row *met = pairs->met.data;
    double present[CM_HOP_CLASSES] = {0}, usual_s[CM_HOP_CLASSES];
    for (size_t i = 0; i < pairs->met.count; i++)
        present[cm_hop_class(met[i].hops)] = 1;
    cm_team_max(world, present, CM_HOP_CLASSES);

    /* A time under a load that went wrong is not what was asked for. */
    struct cm_verdict load = pairs->first_counted ? agree(world, pairs->load, true) : pairs->load;
    struct tally tallies[CM_HOP_CLASSES] = {0};
    int classes = 0;
    outcome->group = -1;
    for (int tier = 0; tier < CM_HOP_CLASSES; tier++) {
        if (!present[tier])
            continue;
        struct tally *tally = &tallies[tier];
        *tally = count_class(pairs, tier);
        if (load.status > tally->verdict.status)
            tally->verdict = load;
        if (tally->verdict.status > outcome->status)
            outcome->status = tally->verdict.status;
        if (outcome->own.samples.count && cm_hop_class(met[pairs->met.count - 1].hops) == tier)
            outcome->group = classes;
        classes++;
    }

    find_usual(tallies, usual_s);
    json_t *suspects = cm_find_suspects(pairs, usual_s);
    for (int tier = 0; suspects && tier < CM_HOP_CLASSES; tier++)
        if (present[tier])
            add_row(outcome, pairs, &tallies[tier], tier, suspects);
    for (size_t i = 0; classes > 1 && i < outcome->rows.count; i++)
        ((struct cm_summary_row *)outcome->rows.data)[i].group = (int64_t)i;
    json_decref(suspects);
}
