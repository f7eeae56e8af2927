/* A team writing one part of the store. Only the leader has a store and a file. */
#ifndef CM_PART_WRITER_H
#define CM_PART_WRITER_H

#include "src/cluster/team.h"
#include "src/results/store.h"

#include <jansson.h>

struct cm_part_writer {
    struct cm_file *file;
    const struct cm_team *team;
    char group[32]; /* where names go; at first, the latest launch */
    char path[96];
    const struct cm_table *table;
};

struct cm_part_writer cm_part_begin(struct cm_store *, const struct cm_team *);
/* Collective: if the write has failed, all ranks get the error. */
bool cm_part_commit(struct cm_store *, struct cm_part_writer *, enum cm_part_kind,
                    struct cm_error *);

/* A name's path in the group, valid until the next call. */
const char *cm_part_path(struct cm_part_writer *, const char *name);
/* The leader's: an attribute of the group. Takes over the reference. */
void cm_part_put_json(const struct cm_part_writer *, const char *name, json_t *);

/* Collective. Each rank's rows, which own no text, in turn. */
void cm_part_collect_table(struct cm_part_writer *, const char *name, const struct cm_table *,
                           const void *rows, size_t count);
/* The same, but there is no table if no rank has a row. */
void cm_part_collect_any(struct cm_part_writer *, const char *name, const struct cm_table *,
                         const void *rows, size_t count);
/* Collective. A row from each rank, all of one length. */
void cm_part_collect_matrix(struct cm_part_writer *, const char *name, const double *values,
                            size_t count);

#endif
