/* A criteria file, as docs/criteria.md describes it. */
#ifndef CM_CRITERIA_H
#define CM_CRITERIA_H

#include "src/support/hostlist.h"
#include "src/verdict/evidence.h"

/* The kinds of test, each of which has a tolerance of its own. */
enum cm_field { CM_GPU_FIELD, CM_COPY_FIELD, CM_LINK_FIELD, CM_COLLECTIVE_FIELD, CM_FIELDS };

/* Faults that are findings by themselves, unless the criteria allow them. */
enum cm_fault {
    CM_ECC_FAULT,
    CM_REMAP_FAULT,
    CM_THROTTLE_FAULT,
    CM_POWER_LIMIT_FAULT,
    CM_PCIE_FAULT,
    CM_NVLINK_FAULT,
    CM_PORT_FAULT,
    CM_GPU_COUNT_FAULT,
    CM_SOCKETS_FAULT,
};

struct cm_floor {
    char *place; /* file and line */
    char *workload, *device, *source;
    json_t *params; /* each name has a list of patterns */
    double ranks, nodes;
    /* One of these three is set; what is not given is NaN. */
    double least, longest_s, port_share;
    double typical;
    const char *unit; /* of `least` */
    bool of_model;    /* a shipped range, which need match nothing */
};

struct cm_criteria {
    double tolerance[CM_FIELDS], baseline_tolerance; /* shares; NaN for the default */
    bool model_ranges, flat_fabric;
    unsigned allowed; /* a bit for each fault */
    struct cm_list floors;
    struct cm_evidence *baseline; /* or NULL */
    char *baseline_name;
    struct cm_words expect;
};

/* The defaults, without any range. */
struct cm_criteria *cm_criteria_new(void);

struct cm_yaml;
struct yaml_node_s;
/* Adds a file's list of floors. */
bool cm_read_floors(struct cm_yaml *, const struct yaml_node_s *list, bool of_model,
                    struct cm_list *floors);
void cm_floor_free(struct cm_floor *);
/* "8%" as 0.08. Leaves `share` alone where the mapping lacks the key. */
bool cm_read_share(struct cm_yaml *, const struct yaml_node_s *mapping, const char *key,
                   double *share);
/* `leading` is false for the smaller sizes of a sweep, which match only where a size is named. */
bool cm_floor_matches(const struct cm_floor *, const struct cm_observation *, bool leading);

#endif
