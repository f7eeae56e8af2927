/* Each subject against its peers. Rates are compared by their logarithms. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <math.h>
#include <stdlib.h>

/* Chance may pass the limits in this share of healthy clusters, whatever their size. */
#define FALSE_ALARMS 0.002
/* A few peers say little of their spread, so it is drawn towards that of healthy GPUs. */
#define USUAL_SPREAD 0.015
#define USUAL_SPREAD_WEIGHT 16
/* What is this many tolerances under the upper quartile sets neither the norm nor the spread. */
#define CORE 1.5
/* Spread and noise can at most halve a limit. */
#define MOST_WIDENING M_LN2
/* Of a normal distribution, its deviation over its median absolute deviation. */
#define MAD_TO_DEVIATION 1.4826
/* With so many nodes, a place in the node is held against the same place in the others. */
enum { NODES_FOR_PLACES = 3, PLACES = 1 << 15 };

struct keyed {
    int key;
    double value;
};

struct norm {
    int kin, count;
    double usual, spread;
};

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int by_key(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : ascending(&a->value, &b->value);
}

double cm_upper_median(double *values, int count)
{
    qsort(values, count, sizeof *values, ascending);
    return count ? values[count / 2] : NAN;
}

/* Of sorted values. It takes the lower of the middle two, so that one of two is no spread. */
static double spread_about(const struct keyed *sorted, int count, int middle)
{
    double distance = 0;
    for (int below = middle - 1, above = middle + 1, step = 0; step < (count - 1) / 2; step++) {
        double down = below >= 0 ? sorted[middle].value - sorted[below].value : INFINITY;
        double up = above < count ? sorted[above].value - sorted[middle].value : INFINITY;
        distance = fmin(down, up);
        below -= down < up;
        above += !(down < up);
    }
    return MAD_TO_DEVIATION * distance;
}

/* How many deviations down a normal value lies with this chance. */
static double deviations_for(double chance)
{
    double low = 0, high = 10;
    for (int step = 0; step < 30; step++)
        *(erfc((low + high) / 2 / M_SQRT2) / 2 > chance ? &low : &high) = (low + high) / 2;
    return high;
}

double cm_peer_tolerance(const struct cm_inquiry *inquiry, const struct cm_test *test)
{
    /* CPU ranks share their cores and memory with each other and with the system. */
    static const double on_gpus[CM_FIELDS] = {0.08, 0.25, 0.20, 0.20};
    static const double on_cpus[CM_FIELDS] = {0.35, 0.50, 0.40, 0.50};
    double given = inquiry->criteria->tolerance[test->field];
    return !isnan(given) ? given
                         : (test->first->source->launch->on_gpus ? on_gpus : on_cpus)[test->field];
}

static bool is_wired(const struct cm_test *test)
{
    return test->field == CM_COPY_FIELD ||
           (test->field == CM_LINK_FIELD && test->first->nodes == 1);
}

static int kin_of(const struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    if (seen->share)
        return seen->share;
    if (is_wired(subject->test))
        return subject->test->hosts < NODES_FOR_PLACES
                   ? 0
                   : seen->ends[0]->local_rank % PLACES * PLACES +
                         seen->ends[1]->local_rank % PLACES;
    return inquiry->criteria->flat_fabric || seen->hops < 0 ? 0 : seen->hops;
}

static const struct cm_observation *first_try(const struct cm_subject *subject)
{
    for (int i = 0; i < subject->seen_count; i++)
        if (subject->seen[i]->status == CM_OK)
            return subject->seen[i];
    return NULL;
}

/*
 * One slow node of four is in half the pairs, so the upper quartile shows what is healthy. Within a
 * node a minority may be wired to be faster, so there it is the median.
 */
static struct norm norm_of(const struct cm_test *test, const struct keyed *sorted, int count,
                           double drop)
{
    bool mixed = is_wired(test) && test->hosts < NODES_FOR_PLACES && count > 3;
    double anchor = sorted[mixed ? count / 2 : count - 1 - (count - 1) / 4].value;
    int low = 0;
    while (sorted[low].value < anchor - CORE * drop)
        low++;
    int core = count - low;
    double spread = spread_about(sorted + low, core, core / 2);
    double variance = (core * spread * spread + USUAL_SPREAD_WEIGHT * pow(USUAL_SPREAD, 2)) /
                      (core + USUAL_SPREAD_WEIGHT);
    double middle = core == 2
                        ? sorted[count - 1].value
                        : (sorted[low + core / 2].value + sorted[low + (core - 1) / 2].value) / 2;
    return (struct norm){sorted->key, count, exp(middle), sqrt(variance)};
}

/* A longer path is never the faster, so a hop count of few pairs is also held against those. */
static void compare_hops(struct cm_test *test, struct norm *norms, int count, double drop)
{
    for (int i = count - 2; i >= 0 && norms[i].kin > 0; i--) {
        struct norm *near = &norms[i], *far = &norms[i + 1];
        if (far->usual < near->usual * exp(-drop))
            cm_add_clause(&test->notes,
                          "pairs %d hops apart reach %.0f%% of the rate at %d, which only "
                          "flat_fabric makes a fault",
                          far->kin, 100 * far->usual / near->usual, near->kin);
        near->usual = fmax(near->usual, far->usual);
        near->count += far->count;
    }
}

/* Gives their number. `values` has room for the test's subjects, and so has `norms`. */
static int find_norms(const struct cm_inquiry *inquiry, struct cm_test *test, double drop,
                      struct keyed *values, struct norm *norms)
{
    int count = 0, kinds = 0;
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        s->kin = kin_of(inquiry, s);
        if (s->state == CM_GOOD && !s->successor)
            values[count++] = (struct keyed){s->kin, log(first_try(s)->rate)};
    }
    qsort(values, count, sizeof *values, by_key);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && values[end].key == values[first].key)
            end++;
        norms[kinds++] = norm_of(test, values + first, end - first, drop);
    }
    if (!is_wired(test) && !test->first->share)
        compare_hops(test, norms, kinds, drop);
    return kinds;
}

/*
 * A retest has another load beside it, so its figures are scaled by how the healthy subjects in it
 * fared. Gives how much those disagree, which is the machine's noise.
 */
static double find_drifts(struct cm_inquiry *inquiry, const struct cm_test *test, double drop)
{
    int count = 0;
    for (const struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++)
        count += s->seen_count - 1;
    struct keyed *changes = cm_allocate(count, sizeof *changes);
    count = 0;
    for (const struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        const struct cm_observation *first = s->seen[0];
        bool healthy = first->source->retest_of < 0 && first->rate >= s->usual * exp(-drop);
        for (int i = 0; i < s->seen_count; i++) {
            inquiry->cases[s->seen[i]->source->number].drift = 1;
            if (i && healthy && s->seen[i]->status == CM_OK)
                changes[count++] =
                    (struct keyed){s->seen[i]->source->number, log(s->seen[i]->rate / first->rate)};
        }
    }
    qsort(changes, count, sizeof *changes, by_key);
    double noise = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && changes[end].key == changes[first].key)
            end++;
        int middle = (end - first) / 2;
        inquiry->cases[changes[first].key].drift = exp(changes[first + middle].value);
        noise = fmax(noise, spread_about(changes + first, end - first, middle));
    }
    free(changes);
    return noise;
}

/* How far a usual subject's median lies under its quick samples. */
static double find_jitter(const struct cm_test *test)
{
    double *gaps = cm_allocate(test->count, sizeof *gaps);
    int count = 0;
    for (const struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++)
        if (s->seen[0]->status == CM_OK && s->seen[0]->best_rate > s->seen[0]->rate)
            gaps[count++] = -log(s->seen[0]->best_rate / s->seen[0]->rate);
    double jitter = 2 * count > test->count ? -cm_upper_median(gaps, count) : 0;
    free(gaps);
    return jitter;
}

/* Noise makes some of a healthy subject's samples slow, but not its quick ones too. */
static void grade(const struct cm_inquiry *inquiry, struct cm_subject *subject, double least)
{
    int slow = 0;
    subject->level = 0;
    for (int i = 0; i < subject->seen_count; i++) {
        const struct cm_observation *seen = subject->seen[i];
        double drift = inquiry->cases[seen->source->number].drift;
        if (seen->status != CM_OK)
            continue;
        subject->level = fmax(subject->level, seen->rate / drift);
        bool under = seen->rate / drift < least && seen->best_rate / drift < subject->usual;
        slow += under;
        subject->cleared |= under && i == 0;
    }
    subject->under_peers = slow == subject->tries;
    subject->cleared &= !subject->under_peers;
    if (subject->under_peers) {
        subject->state = CM_SLOW;
        subject->bound = (struct cm_bound){least, subject->usual, CM_BY_PEERS};
    }
}

static int by_kin(const void *kin, const void *norm)
{
    int a = *(const int *)kin, b = ((const struct norm *)norm)->kin;
    return (a > b) - (a < b);
}

static void hold_test(struct cm_inquiry *inquiry, struct cm_test *test, double deviations)
{
    double drop = -log(1 - cm_peer_tolerance(inquiry, test)), widest = drop;
    struct keyed *values = cm_allocate(test->count, sizeof *values);
    struct norm *norms = cm_allocate(test->count, sizeof *norms);
    int kinds = find_norms(inquiry, test, drop, values, norms);
    struct cm_subject *end = test->subjects + test->count;
    for (struct cm_subject *s = test->subjects; s < end; s++) {
        const struct norm *norm = bsearch(&s->kin, norms, kinds, sizeof *norms, by_kin);
        s->usual = norm ? norm->usual : s->usual;
    }
    double noise = 4 * find_drifts(inquiry, test, drop) + find_jitter(test);
    bool exact = !isnan(inquiry->criteria->tolerance[test->field]);
    for (struct cm_subject *s = test->subjects; s < end; s++) {
        const struct norm *norm = bsearch(&s->kin, norms, kinds, sizeof *norms, by_kin);
        if (s->state != CM_GOOD || !s->leading || !norm || (norm->count < 2 && !s->successor))
            continue;
        double limit =
            fmax(drop, fmin(hypot(deviations * norm->spread, noise), drop + MOST_WIDENING));
        limit = exact ? drop : limit;
        widest = fmax(widest, limit);
        test->bases |= (unsigned)!s->successor << CM_BY_PEERS;
        grade(inquiry, s, s->usual * exp(-limit));
    }
    if (widest > 1.25 * drop)
        cm_add_clause(&test->notes, "spread and noise widen the tolerance to %.0f%%",
                      100 * (1 - exp(-widest)));
    free(norms);
    free(values);
}

void cm_hold_against_peers(struct cm_inquiry *inquiry)
{
    double subjects[CM_FIELDS] = {0};
    for (int i = 0; i < inquiry->test_count; i++)
        subjects[inquiry->tests[i].field] += inquiry->tests[i].count;
    for (struct cm_test *test = inquiry->tests; test < inquiry->tests + inquiry->test_count; test++)
        if (!test->first->source->unlike)
            hold_test(inquiry, test, deviations_for(FALSE_ALARMS / subjects[test->field]));
}
