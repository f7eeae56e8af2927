/*
 * One judging. Observations are sorted into tests, whose subjects are graded; then the bad ones are
 * traced to culprits, which become the findings. Each step is a file, called in turn by judge.c.
 */
#ifndef CM_INQUIRY_H
#define CM_INQUIRY_H

#include "src/verdict/criteria.h"

/* A suspect is blamed once it has been slow this often, so that two spikes in a row clear. */
enum { CM_TRIES = 3, CM_MOST_RETESTS = 4, CM_RETEST_ROUNDS = 8 };

/* Both in the order of gravity. */
enum cm_finding_kind {
    CM_CLUSTER_FINDING,
    CM_SWITCH_FINDING,
    CM_NODE_FINDING,
    CM_GPU_FINDING,
    CM_LINK_FINDING,
    CM_UNTESTED_FINDING,
};
enum cm_basis {
    CM_BY_WRONG,
    CM_BY_CHECKSUM,
    CM_BY_INVENTORY,
    CM_BY_FLOOR,
    CM_BY_PEERS,
    CM_BY_BASELINE,
    CM_BY_MODEL,
    CM_BY_HEALTH,
    CM_BY_PLAN,
    CM_BY_CRITERIA,
};
extern const char *const cm_finding_kind_names[], *const cm_basis_names[];

/* What a rate is held against: it fails under `least`. */
struct cm_bound {
    double least, reference;
    enum cm_basis basis;
    const struct cm_floor *floor;
};

/* A GPU, a pair or a group in one case of one run, with its retests. */
struct cm_subject {
    const struct cm_observation *const *seen; /* the first, then its retests */
    int seen_count, tries;                    /* all, and those that have a figure */
    struct cm_test *test;
    enum { CM_GOOD, CM_SLOW, CM_CORRUPT, CM_UNTESTED } state;
    int kin;      /* subjects of a test with the same number are peers */
    double rate;  /* its best */
    double level; /* the same, allowing for how its peers fared in each retest */
    double usual; /* its peers' rate; its own if it has none */
    struct cm_bound bound;
    int repeats;      /* cases of its name and run in which it was slow */
    bool leading;     /* not one of the smaller sizes of a sweep */
    bool under_peers; /* in all its tries */
    bool under_bound; /* of a floor, a range or a baseline */
    bool under_floor; /* of the user's own */
    bool outlasts;    /* a slice of a soak that is longer than any later one */
    bool cleared;     /* in its first, and not in all */
    bool stale;       /* a good group's, from before a repair of one of its ranks */
    bool explained;
    const struct cm_past_launch *successor; /* set where a later run replaces it */
};

/* Subjects that were given the same work on the same hardware, in any run. */
struct cm_test {
    const struct cm_observation *first;
    const char *label;
    enum cm_field field;
    struct cm_subject *subjects;
    int count, hosts;
    unsigned bases; /* a bit for each that applied */
    bool failed;    /* though no subject is bad, as by a checksum */
    bool has_gaps;
    char *notes;
};

/* What the inquiry knows of a case. */
struct cm_case_notes {
    const struct cm_past_case *original;
    int order;   /* alike for cases of one name and turn, in all runs */
    int turn;    /* among those of its name and run, from 1 */
    int retests; /* an original's; a soak's slices are long, so they share the first's */
    int first;   /* the number of that first slice, or its own */
    bool has_figure, leading;
    double drift; /* a retest's: how its healthy subjects fared against their first try */
    bool wanted;  /* for a retest */
    struct cm_list suspects, partners; /* seats: one by one, or two by two for pairs */
};

/* A host in a measured launch. */
struct cm_presence {
    const struct cm_past_launch *launch;
    int host;
    struct cm_list seats, absent;
    const struct cm_port_row *ports, *first_ports;
    int port_count, active_ports;
    bool replaced; /* a later launch has looked at as much of it */
};

/* A fault that a later run has tested again. */
struct cm_repair {
    const struct cm_past_launch *found, *by;
    int local_rank; /* -1 for the whole node */
    bool of_wrong;  /* it was a wrong result */
};

/* Why one thing is named. What is not given is zero. */
struct cm_charge {
    enum cm_finding_kind kind;
    enum cm_basis basis;
    const char *key;                  /* charges with one key make one finding */
    const char *text;                 /* with a subject, only who: its figures are added */
    const char *doubt;                /* what the evidence cannot tell */
    const struct cm_subject *subject; /* the clearest case; it gives the basis, test and figures */
    const char *test, *unit;
    double figure, reference; /* count only with a unit */
    const struct cm_seat *const *seats;
    int seat_count;
    const char *host, *hosts; /* one more, and a list of more, which have no seat */
    const char *uuid, *pci, *switches;
    enum { CM_EXCLUDE_ALL, CM_EXCLUDE_ONE, CM_EXCLUDE_NONE } exclusion;
    bool gathers; /* its seats are added to those of earlier charges with its key */
};

struct cm_culprit {
    struct cm_charge charge;         /* the gravest */
    struct cm_list seats, workloads; /* the latter: all in which it did badly */
    const struct cm_subject *effect; /* the clearest of those that it explains */
    bool confirmed, corrupts;
    bool all_devices; /* a node that stands for each of its GPUs */
};

struct cm_inquiry {
    const struct cm_evidence *evidence;
    const struct cm_criteria *criteria;
    struct cm_case_notes *cases;
    const struct cm_observation **sorted;
    struct cm_subject *subjects;
    size_t subject_count;
    struct cm_test *tests;
    int test_count;
    struct cm_list presences;           /* those that are not replaced */
    const struct cm_presence **present; /* by host: its last, or NULL */
    struct cm_list *stays, *repairs;    /* by host: all its presences, and its repairs */
    json_t *norms;                      /* by model: what is usual in its nodes' health */
    struct cm_list culprits, *accused;  /* all, and by host */
    json_t *culprit_numbers;
    struct cm_list kept;
};

/* subjects.c */
void cm_inquiry_open(struct cm_inquiry *, const struct cm_evidence *, const struct cm_criteria *);
void cm_inquiry_close(struct cm_inquiry *);
/* Text that lasts as long as the inquiry. */
const char *cm_phrase(struct cm_inquiry *, const char *format, ...) CM_PRINTF(2);
/* Adds to a list that is joined by semicolons, and may be NULL. */
void cm_add_clause(char **list, const char *format, ...) CM_PRINTF(2);
/* Counts a name in a JSON object, and gives how often it has come, this time too. */
int cm_tally(json_t *counts, int add, const char *format, ...) CM_PRINTF(3);
static inline const struct cm_past_launch *cm_launch_of(const struct cm_subject *subject)
{
    return subject->seen[0]->source->launch;
}
static inline bool cm_is_bad(const struct cm_subject *subject)
{
    return subject->state == CM_SLOW || subject->state == CM_CORRUPT;
}
/* Bad, and neither replaced by a later run nor traced to a culprit. */
static inline bool cm_is_open(const struct cm_subject *subject)
{
    return cm_is_bad(subject) && !subject->successor && !subject->explained;
}

/* latest.c */
void cm_find_successors(struct cm_inquiry *);
void cm_find_presences(struct cm_inquiry *);
/* After grading. */
void cm_find_repairs(struct cm_inquiry *);
/* That one end of a bad subject has been tested again. */
void cm_note_repair(struct cm_inquiry *, const struct cm_subject *, const struct cm_seat *);
/* NULL if the host was not in that launch. */
const struct cm_presence *cm_presence_in(const struct cm_inquiry *, const struct cm_past_launch *,
                                         int host);

/* peers.c */
void cm_hold_against_peers(struct cm_inquiry *);
double cm_peer_tolerance(const struct cm_inquiry *, const struct cm_test *);
/* The upper of the middle two, so that a fault in half the values does not set the norm. */
double cm_upper_median(double *values, int count);

/* bounds.c */
void cm_hold_against_bounds(struct cm_inquiry *);

/* Each names culprits, and asks for the retests that it needs. */
void cm_blame_inventory(struct cm_inquiry *);
void cm_blame_devices(struct cm_inquiry *);
void cm_blame_checksums(struct cm_inquiry *);
void cm_blame_health(struct cm_inquiry *);
void cm_blame_pairs(struct cm_inquiry *, struct cm_test *);
void cm_blame_groups(struct cm_inquiry *);
void cm_report_gaps(struct cm_inquiry *);

/* culprits.c */
struct cm_culprit *cm_accuse(struct cm_inquiry *, const struct cm_charge *);
/* A charge against one GPU, or the node of all of them, with its kind, key, name and seats. */
struct cm_charge cm_gpu_charge(struct cm_inquiry *, const struct cm_seat *const *);
struct cm_charge cm_node_charge(struct cm_inquiry *, const struct cm_list *seats);
/* The same against one rank's way out of its node. */
struct cm_charge cm_port_charge(struct cm_inquiry *, const struct cm_seat *const *);
/* Whether a culprit already accounts for a bad subject; if so, it notes the test. */
bool cm_explain(struct cm_inquiry *, struct cm_subject *);
/* Folds a node's slow GPUs into the node, and drops them from the list. */
void cm_merge_culprits(struct cm_inquiry *);
/* The one that makes the better case; the first may be NULL. */
const struct cm_subject *cm_clearer(const struct cm_subject *, const struct cm_subject *);

/* retests.c */
static inline bool cm_needs_retest(const struct cm_subject *subject)
{
    return subject->state == CM_SLOW && subject->tries < CM_TRIES && subject->repeats < CM_TRIES;
}
int cm_retests_so_far(const struct cm_inquiry *, const struct cm_subject *);
/* Its case again, for this subject. */
void cm_ask_again(struct cm_inquiry *, const struct cm_subject *);
/* Another pair in its case, if there is room. */
void cm_ask_pair(struct cm_inquiry *, const struct cm_subject *, const struct cm_seat *,
                 const struct cm_seat *);
void cm_plan_retests(struct cm_inquiry *, struct cm_judgement *);

/* wording.c, exclude.c, outcomes.c: the judgement's parts. */
void cm_write_findings(struct cm_inquiry *, struct cm_rows *);
char *cm_hosts_to_exclude(const struct cm_inquiry *);
void cm_list_outcomes(struct cm_inquiry *, struct cm_rows *);
/* Adds the hosts that a culprit names. */
void cm_culprit_hosts(const struct cm_inquiry *, const struct cm_culprit *, struct cm_words *);

#endif
