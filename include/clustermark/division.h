/* Dividing a case's ranks into groups that are measured at once, each by itself. */
#ifndef CLUSTERMARK_DIVISION_H
#define CLUSTERMARK_DIVISION_H

struct cm_division {
    const char *param;
};

/* By the workload's CM_GROUP_PARAM. */
extern const struct cm_division cm_by_group;

enum { CM_WORLD_GROUP = -1, CM_NODE_GROUP = -2, CM_RAIL_GROUP = -3 };
extern const char *const cm_group_names[];
#define CM_GROUP_PARAM                                                                             \
    {                                                                                              \
        "group", CM_NUMBER, "world",                                                               \
            .help = "groups that run at once; a number: so many ranks each",                       \
            .choices = cm_group_names                                                              \
    }

#endif
