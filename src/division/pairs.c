/*
 * Running the rounds. Each pair gets a communicator for its round only: NCCL keeps a connection's
 * buffers until then, so one over all ranks would fill the GPU with those of every peer.
 */
#include "config.h"

#include "src/division/pairs.h"

#include "src/cluster/watch.h"
#include "src/measure/statistics.h"

#include <math.h>
#include <stdlib.h>

/* The load is measured briefly, and then goes on for as long as the probes need. */
enum { LOAD_SAMPLES = 10, LEAST_PROBED_RANKS = 4 };

bool cm_can_pair(const struct cm_division *division, int ranks, struct cm_error *why)
{
    if (ranks < 2)
        return cm_error_set(why, "a pair needs 2 ranks");
    return division->kind != CM_PROBES || ranks >= LEAST_PROBED_RANKS ||
           cm_error_set(why, "it needs at least 4 ranks: 2 to measure, and 2 to make the load");
}

static struct cm_schedule schedule_of(const struct cm_nodes *nodes, const struct cm_spec *spec)
{
    struct cm_schedule schedule = {spec->workload->division->kind,
                                   .seed = cm_spec_value(spec, "seed"), .nodes = nodes};
    if (schedule.kind == CM_SCAN || schedule.kind == CM_BISECTION)
        schedule.rounds = (int)cm_spec_value(spec, "rounds");
    if (schedule.kind == CM_SCAN)
        schedule.links = cm_spec_value(spec, "links");
    if (schedule.kind == CM_BISECTION)
        schedule.pairing = cm_spec_value(spec, "pairing");
    return schedule;
}

static const char *why_no_rounds(const struct cm_schedule *schedule)
{
    return schedule->links == CM_RAIL_LINKS
               ? "links=rail needs 2 nodes, and the job has 1"
               : "links=node needs 2 ranks on a node, and each node has 1";
}

int cm_pair_rounds(const struct cm_spec *spec, int nodes, int ranks_per_node, struct cm_error *why)
{
    struct cm_nodes even = {nodes * ranks_per_node, nodes, cm_allocate(nodes + 1, sizeof(int))};
    for (int i = 0; i <= nodes; i++)
        even.first[i] = i * ranks_per_node;
    struct cm_schedule schedule = schedule_of(&even, spec);
    int rounds = cm_schedule_rounds(&schedule);
    if (rounds == 0)
        cm_error_set(why, "%s", why_no_rounds(&schedule));
    free(even.first);
    return rounds;
}

static void judge(struct cm_verdict *verdict, const struct cm_measurement *m, const char *who)
{
    if (m->instance.status > verdict->status) {
        verdict->status = m->instance.status;
        verdict->reason = m->instance.reason;
        if (verdict->status != CM_SKIPPED)
            cm_error_prefix(&verdict->reason, "%s", who);
    }
    if (m->samples.stop_reason)
        cm_copy_text(verdict->stop_reason, sizeof verdict->stop_reason, m->samples.stop_reason);
}

/* On the source. As in OSU's tests the mean is its own, since an answer ends before it arrives. */
static void add_times(struct cm_pair_row *row, const struct cm_measurement *m)
{
    const struct cm_samples *samples = &m->samples;
    row->samples = samples->count;
    row->time_s = m->row.time_s;
    row->time_mean_s = cm_mean(samples->time_s, samples->count);
    row->time_min_s = cm_quantile(samples->slowest_s, samples->count, 0);
    row->time_p99_s = cm_quantile(samples->slowest_s, samples->count, 0.99);
    row->time_ci = m->row.time_ci;
    row->bytes_per_s = m->row.bytes_per_s;
}

/* Collective over the pair. Gives its rate to the source, and 0 to the other end. */
static double note_pair(struct cm_pairs *pairs, const struct cm_team *pair, int round,
                        const struct cm_measurement *m)
{
    const struct cm_end *own = &pairs->job->divider->end;
    struct cm_end other = *own;
    struct cm_pair_row *row = cm_rows_add(&pairs->met);
    cm_team_broadcast(pair, &other, sizeof other, 1);
    if (pair->rank == 0) {
        row->round = round;
        row->source = own->rank;
        row->destination = other.rank;
        cm_copy_text(row->source_host, sizeof row->source_host, own->host);
        cm_copy_text(row->destination_host, sizeof row->destination_host, other.host);
        row->rail = own->local_rank == other.local_rank ? own->local_rank : -1;
        row->hops = cm_hops(own, &other);
        cm_copy_text(row->status, sizeof row->status, cm_status_names[m->instance.status]);
        if (m->instance.status == CM_OK) {
            add_times(row, m);
            row->start_s = m->samples.start_s[0] + pairs->job->placement->clock_offset_s;
        }
        char *who = cm_format("between ranks %d and %d", own->rank, other.rank);
        int tier = cm_hop_class(row->hops);
        judge(&pairs->verdicts[tier], m, who);
        if (m->instance.sameness > pairs->sameness[tier])
            pairs->sameness[tier] = m->instance.sameness;
        free(who);
    }
    cm_team_broadcast(pair, row, sizeof *row, 0);
    return pair->rank == 0 ? row->bytes_per_s : 0;
}

/* What the file is to have of a measurement. Only one round's samples fit in a case. */
static void keep(struct cm_measurement *kept, struct cm_measurement *m, bool samples)
{
    kept->verification_s += m->verification_s;
    kept->instance.copies = m->instance.copies;
    if (!isnan(m->instance.error_limit))
        cm_error_norms(&kept->instance.c, m->instance.largest_error, m->instance.error_limit);
    if (m->wrong_here && !kept->wrong_here) {
        kept->wrong_here = true;
        kept->instance.wrong = m->instance.wrong;
    }
    if (samples) {
        kept->samples = m->samples;
        m->samples = (struct cm_samples){0};
    }
}

/* A rank's part in a round. */
struct part {
    enum { PAIRED, LOADING, IDLE } role;
    struct cm_team team;
};

static int partner_in(const struct cm_pairs *pairs, int round)
{
    const struct cm_runner *job = pairs->job;
    if (job->divider->fitness != CM_FIT)
        return CM_NO_PARTNER;
    if (pairs->partners)
        return pairs->partners[round];
    return cm_schedule_partner(&pairs->schedule, round, job->divider->end.node,
                               job->placement->node.rank);
}

/* Collective. Loading ranks are dealt out to their teams like cards, so that each spans the job. */
static int load_team(const struct cm_team *world, bool loads)
{
    int before = cm_team_count_before(world, loads);
    double all = loads;
    cm_team_sum(world, &all, 1);
    return loads ? before % (int)ceil(all / CM_LOAD_TEAM) : -1;
}

static struct part find_part(const struct cm_pairs *pairs, int round)
{
    const struct cm_team *world = pairs->job->team;
    int partner = partner_in(pairs, round), own = world->rank;
    struct part part = {partner == CM_NO_PARTNER ? IDLE : PAIRED};
    int colour = part.role == IDLE ? world->ranks : partner < own ? partner : own;
    if (pairs->schedule.kind == CM_PROBES && round >= pairs->first_counted) {
        int team = load_team(world, part.role == IDLE && pairs->job->divider->fitness == CM_FIT);
        if (team >= 0) {
            part.role = LOADING;
            colour += 1 + team;
        }
    }
    part.team = cm_team_split(world, colour);
    if (part.role == PAIRED && part.team.ranks == 1) /* Its partner is not fit. */
        part.role = IDLE;
    return part;
}

static struct cm_spec spec_for(const struct cm_pairs *pairs, const struct cm_spec *whole, bool load)
{
    struct cm_spec spec = *whole;
    if (spec.sampling.seconds > 0)
        spec.sampling.seconds /= pairs->rounds;
    if (load) {
        spec.workload = whole->workload->division->load;
        spec.sampling.timing = CM_STREAM_TIMING;
        if (spec.sampling.samples < 0 || spec.sampling.samples > LOAD_SAMPLES)
            spec.sampling.samples = LOAD_SAMPLES;
    }
    return spec;
}

enum { PAIRS_RATE, LOAD_RATE, STOPPED, SUMS };

static void take_part(struct cm_pairs *pairs, const struct part *part, struct cm_company *company,
                      int round, struct cm_measurement *kept, double *sums)
{
    const struct cm_runner *job = pairs->job;
    struct cm_spec spec = spec_for(pairs, kept->instance.spec, part->role == LOADING);
    struct cm_runner runner = {job->registry, job->placement, &part->team, .peaks = job->peaks};
    struct cm_measurement m;
    cm_runner_open(&runner);
    runner.timer.company = job->team->ranks > 2 ? company : NULL;
    bool metered = part->role == PAIRED && round == pairs->rounds - 1;
    runner.least_s = metered && job->resolve_energy ? job->metering->energy_seconds : 0;
    cm_measure(&runner, &spec, &m);
    if (metered) {
        pairs->began_s = m.samples.began_s;
        pairs->ended_s = m.samples.ended_s;
        pairs->iterations = cm_paced_iterations(&part->team, &m);
    }
    if (part->role == PAIRED) {
        sums[PAIRS_RATE] = note_pair(pairs, &part->team, round, &m);
    } else if (part->team.rank == 0) {
        judge(&pairs->load, &m, "in the load");
        sums[LOAD_RATE] = m.row.bytes_per_s;
    }
    sums[STOPPED] = m.instance.status == CM_STOPPED;
    keep(kept, &m,
         part->role == PAIRED && round == pairs->first_counted && round == pairs->rounds - 1);
    cm_fitness_note(pairs->job, &m);
    /* Closing a communicator waits for both ends' GPUs. */
    if (m.instance.status == CM_FAILED &&
        cm_team_first(&part->team, job->divider->fitness == CM_LOST) >= 0)
        runner.comm = NULL;
    cm_measurement_free(&m);
    cm_runner_close(&runner);
}

/* False if a signal has reached any rank. */
static bool run_round(struct cm_pairs *pairs, int round, struct cm_measurement *kept)
{
    const struct cm_team *world = pairs->job->team;
    struct cm_company company = {world};
    double sums[SUMS] = {0};
    cm_watch_phase("the forming of the pairs");
    struct part part = find_part(pairs, round);
    if (part.role != IDLE) {
        take_part(pairs, &part, &company, round, kept, sums);
    } else {
        cm_watch_safe_phase("a round that it sits out");
        cm_company_finish(&company);
    }
    cm_team_free(&part.team);
    sums[STOPPED] += cm_stop_signal() && round < pairs->rounds - 1;
    cm_team_sum(world, sums, SUMS);
    pairs->total_bytes_per_s += sums[PAIRS_RATE] / pairs->rounds;
    if (!(sums[PAIRS_RATE] >= pairs->least_total_bytes_per_s))
        pairs->least_total_bytes_per_s = sums[PAIRS_RATE];
    pairs->load_bytes_per_s = sums[LOAD_RATE];
    return sums[STOPPED] == 0;
}

void cm_run_pairs(struct cm_runner *job, const struct cm_planned_case *planned,
                  struct cm_outcome *outcome)
{
    const struct cm_spec *spec = planned->spec;
    struct cm_pairs pairs = {job, schedule_of(&job->divider->layout.nodes, spec),
                             .met = {&cm_pair_table}, .least_total_bytes_per_s = INFINITY};
    struct cm_measurement *own = &outcome->own;
    pairs.partners = planned->partners;
    pairs.rounds = planned->partners ? planned->rounds : cm_schedule_rounds(&pairs.schedule);
    pairs.first_counted = pairs.schedule.kind == CM_PROBES;
    cm_outcome_plan(outcome, job, spec, 2);
    if (pairs.rounds == 0)
        cm_skip(&own->instance.c, "%s", why_no_rounds(&pairs.schedule));
    if (cm_team_first(job->team, own->instance.status == CM_OK) < 0) {
        cm_outcome_skip(outcome, job);
        return;
    }

    own->instance.c.host_clock = ((const struct cm_comm_impl *)own->instance.c.impl)->blocks;
    int round = 0;
    while (round < pairs.rounds && run_round(&pairs, round, own))
        round++;
    cm_watch_safe_phase("the summary");
    cm_account_pairs(&pairs, &own->metered);
    if (round < pairs.rounds) {
        outcome->status = CM_STOPPED;
    } else if (cm_team_first(job->team, pairs.met.count > 0) < 0) {
        cm_skip(&own->instance.c, "no pair is left of which both ranks work");
        cm_outcome_skip(outcome, job);
    } else {
        cm_summarise_pairs(&pairs, outcome);
    }
    /* The meters cannot tell one hop count's pairs from another's. */
    struct cm_summary_row *row = outcome->rows.data;
    if (outcome->rows.count == 1 && outcome->status == CM_OK)
        cm_metered_describe(job->metering, &own->metered, row);

    const struct cm_pair_row *met = pairs.met.data;
    for (size_t i = 0; i < pairs.met.count; i++)
        if (met[i].source == job->team->rank)
            *(struct cm_pair_row *)cm_rows_add(&outcome->pairs) = met[i];
    cm_rows_free(&pairs.met);
}
