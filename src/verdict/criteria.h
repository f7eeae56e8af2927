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
/* In place: a name may be written with hyphens for its underscores. */
void cm_respell(char *name);
/* The same of a mapping's keys. False if two are then alike. */
bool cm_respell_keys(struct cm_yaml *, const struct yaml_node_s *mapping);

/* "1G..8G", or either end alone; or one number, which is both. */
bool cm_pattern_range(const char *pattern, int64_t *least, int64_t *most, struct cm_error *);
/* `leading` is false for the smaller sizes of a sweep, which match only where a size is named. */
bool cm_floor_matches(const struct cm_floor *, const struct cm_observation *, bool leading);

/* How near a floor has come to matching. Start it zeroed. */
struct cm_miss {
    enum { /* the first part that did not match, in the order in which they are tried */
           CM_WORKLOAD_MISS,
           CM_PARAM_MISS,
           CM_VARIANT_MISS,
           CM_SWEEP_MISS,
           CM_SHARE_MISS,
           CM_UNIT_MISS,
           CM_RANKS_MISS,
           CM_NODES_MISS,
           CM_DEVICE_MISS,
           CM_PORT_MISS,
           CM_NO_MISS,
    } part;
    int params;       /* how many of those did */
    const char *name; /* of the parameter that missed */
    const struct cm_past_case *example;
    struct cm_words offered; /* what the nearest have in its place */
};
void cm_note_miss(struct cm_miss *, const struct cm_floor *, const struct cm_observation *,
                  bool leading);
/* Frees it, and gives it in words, to free. */
char *cm_end_miss(struct cm_miss *, const struct cm_floor *);

#endif
