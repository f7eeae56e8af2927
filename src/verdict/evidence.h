/*
 * Stored results, as the judge sees them: launches with their ranks, and cases with an observation
 * for each GPU, pair or group. The evidence owns all of it. Texts are never NULL, and are interned,
 * so equal ones have one address.
 */
#ifndef CM_EVIDENCE_H
#define CM_EVIDENCE_H

#include "src/case/instance.h"
#include "src/verdict/verdict.h"

#include <jansson.h>

/* A rank of one launch. */
struct cm_seat {
    const struct cm_past_launch *launch;
    int host; /* a number among the evidence's hosts */
    int rank, local_rank, node_ranks;
    const char *model, *uuid, *pci, *nic, *switches;
    /* Before the first case and after the last; both NULL where NVML said nothing. */
    const struct cm_health_row *first_health, *health;
    int64_t loaded_pcie_generation; /* the highest under load, or 0 */
    double power_limit_w;
    /* Over all its cases. */
    double observed_s, thermal_s, slowdown_s, temperature_c;
    struct cm_readings {
        int meter; /* its number plus one, or 0 */
        int count, thermal, slowdown;
        double temperature_c;
    } readings; /* of its telemetry, for as long as no account has seen it */
};

struct cm_past_launch {
    int run;            /* launches of one file share it; each imported test has its own */
    const char *origin; /* the file, or an import's log */
    double time_s;      /* Unix time, or NaN */
    bool roughly_timed; /* by its log's last change */
    bool imported, on_gpus, finished;
    bool last; /* of its run */
    int check_level, planned_cases, done_cases, line, nodes;
    const char *expect, *ending, *ending_hosts;
    json_t *left_out;      /* a list, or NULL */
    struct cm_seat *seats; /* by rank */
    int seat_count;
    /* The ports are in order of host, card and port, and the two tables match row for row. */
    struct cm_rows absent, warnings, first_ports, ports;
};

enum cm_shape { CM_DEVICE_SHAPE, CM_PAIR_SHAPE, CM_GROUP_SHAPE };

struct cm_past_case {
    const struct cm_past_launch *launch;
    int index, retest_of;
    int number; /* among the evidence's */
    const char *workload;
    const char *inputs; /* its key without the rank count */
    const char *name;   /* nor what leaves the rate alone: cases of one name are one test */
    const char *family; /* nor the size and placement, which a sweep varies */
    json_t *params;     /* with `impl` and `timing` */
    json_t *variant;    /* a list of those of them with which it is not the plain case */
    double size;
    bool sampled, unverified;
    bool in_bytes;   /* people read it as a bandwidth, though it has FLOPs */
    bool copies;     /* between a GPU and its host */
    bool by_time;    /* people read it as a latency */
    bool both_ways;  /* its pairs' rates count both directions */
    bool unlike;     /* its pairs are not meant to be alike */
    bool imbalanced; /* each of its ranks has another amount of work */
    bool in_pairs, in_groups;
    const struct cm_seat **idle; /* those that sat it out */
    int idle_count;
};

/* One GPU, pair or group in one case. */
struct cm_observation {
    const struct cm_past_case *source;
    enum cm_shape shape;
    enum cm_status status;
    const char *reason;
    const struct cm_seat *ends[2];  /* a GPU twice; a pair's; a group's first twice, or NULL */
    const struct cm_seat **members; /* only where there are more than its ends */
    int member_count;
    int ranks, nodes, hops; /* -1 where they are not known */
    int share; /* where GPUs' work differs by design, from 1: alike for those with the same */
    const char *unit;
    double rate, time_s;
    double best_rate; /* what it reached when noise left it alone */
    float clock_mhz, capped_share;
    const struct cm_checksum_row *checksum;
};

/* A growing list of addresses. Start it zeroed, and free `items`. */
struct cm_list {
    void **items;
    int count;
};
void cm_list_add(struct cm_list *, const void *item);

struct cm_evidence {
    struct cm_list launches, cases, host_names;
    struct cm_observation *observations;
    size_t observation_count, room;
    int runs;
    json_t *texts, *host_numbers, *kept_json;
    struct cm_list kept;
};

/* NULL counts as empty. */
const char *cm_intern(struct cm_evidence *, const char *text);
/* Takes over memory, to free it with the evidence. */
void *cm_evidence_keep(struct cm_evidence *, void *memory);
int cm_evidence_host(struct cm_evidence *, const char *name);
/* -1 if no rank, present or absent, was on it. */
int cm_find_host(const struct cm_evidence *, const char *name);
const char *cm_host_of(const struct cm_evidence *, int host);

/* A finished launch of which nothing is known but its ranks, which are of cm_rank_table. */
struct cm_past_launch *cm_evidence_add_launch(struct cm_evidence *, int run,
                                              const struct cm_rows *ranks);
/* NULL if the launch has no such rank. */
struct cm_seat *cm_seat_of(const struct cm_past_launch *, int64_t rank);
/* Takes over the parameters. `metrics` may be NULL. */
struct cm_past_case *cm_evidence_add_case(struct cm_evidence *, const struct cm_past_launch *,
                                          int index, const char *key, json_t *params,
                                          const json_t *metrics);
/* Its last step. */
void cm_set_traits(struct cm_past_case *, const json_t *metrics);
/* A parameter that makes the case a variant, and for which the object has no member; or NULL. */
const char *cm_unnamed_variant(const json_t *named, const struct cm_past_case *);
/* Whether a GPU's or a group's rate is of FLOPs, and not of bytes. */
bool cm_counts_flops(const struct cm_past_case *, enum cm_shape, double flops, double bytes,
                     bool has_bus);
/* An `ok` one of one or two ranks, with no figure yet. It is valid until the next is added. */
struct cm_observation *cm_observe(struct cm_evidence *, const struct cm_past_case *, enum cm_shape,
                                  const struct cm_seat *, const struct cm_seat *other);
/* Makes it a group's. Takes over the list. */
void cm_set_members(struct cm_evidence *, struct cm_observation *, struct cm_list *seats);
const struct cm_seat *cm_member(const struct cm_observation *, int index);
/* Whether its figure is a time: it is a latency, or of a group that has no work to count. */
bool cm_is_timed(const struct cm_observation *);

/* Whether the first is known to have run after the second. */
bool cm_is_later(const struct cm_past_launch *, const struct cm_past_launch *);

/* For cm_evidence_read. */
struct cm_past_launch *cm_read_past_launch(struct cm_evidence *, struct cm_file *, int number,
                                           int run, const char *path);
void cm_read_ending(struct cm_evidence *, struct cm_past_launch *, const char *json);
/* The `health` and `ports` of a launch's or a case's group. */
void cm_read_past_health(struct cm_evidence *, struct cm_file *, const char *group,
                         struct cm_past_launch *);
/* For GPUs that no account saw: the file has none, or the cases fell between readings. */
void cm_read_past_telemetry(struct cm_file *, int number, struct cm_past_launch *);
/* Once all of a launch has been read. */
void cm_fall_back_on_telemetry(struct cm_past_launch *);
void cm_read_past_case(struct cm_evidence *, struct cm_file *, int index, struct cm_past_launch *,
                       const struct cm_summary_row *, size_t row_count);
/* A group's table, which has no rows if the file lacks it. */
struct cm_rows cm_table_in(struct cm_file *, const char *group, const char *name,
                           const struct cm_table *);

#endif
