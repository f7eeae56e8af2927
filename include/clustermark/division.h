/*
 * Dividing a case's ranks into teams that are measured at once, each by itself. The workload is
 * planned and run on each team as if that were the whole job, so in a pair it has ranks 0 and 1.
 */
#ifndef CLUSTERMARK_DIVISION_H
#define CLUSTERMARK_DIVISION_H

enum cm_division_kind {
    CM_GROUPS,    /* by the workload's CM_GROUP_PARAM */
    CM_HALVES,    /* of n ranks, i is paired with i + n / 2 */
    CM_SCAN,      /* rounds of pairs, by the parameters `links` and `rounds` */
    CM_BISECTION, /* nodes are paired, by the parameters `pairing` and `rounds` */
    CM_PROBES,    /* a fifth of the halves' pairs: alone, and then while the others run `load` */
};

struct cm_division {
    enum cm_division_kind kind;
    /* CM_PROBES: it has the same parameters, and runs on teams of 2 to CM_LOAD_TEAM ranks. */
    const struct cm_workload *load;
};
enum { CM_LOAD_TEAM = 16 };

extern const struct cm_division cm_by_group;

/* The values of the parameters. */
enum { CM_WORLD_GROUP = -1, CM_NODE_GROUP = -2, CM_RAIL_GROUP = -3 };
enum { CM_AUTO_ROUNDS = -1, CM_ALL_ROUNDS = -2 };
enum cm_links { CM_ALL_LINKS, CM_NODE_LINKS, CM_RAIL_LINKS };
enum cm_pairing { CM_RANDOM_PAIRING, CM_WORST_PAIRING };

extern const char *const cm_group_names[];
#define CM_GROUP_PARAM                                                                             \
    {                                                                                              \
        "group", CM_NUMBER, "world",                                                               \
            .help = "groups that run at once; a number: so many ranks each",                       \
            .choices = cm_group_names                                                              \
    }

#endif
