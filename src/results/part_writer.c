#include "config.h"

#include "src/results/part_writer.h"

#include <stdio.h>

struct cm_part_writer cm_part_begin(struct cm_store *store, const struct cm_team *team)
{
    struct cm_part_writer part = {team->rank == 0 ? cm_store_begin(store) : NULL, team};
    snprintf(part.group, sizeof part.group, CM_LAUNCH_GROUP, store->launches - 1);
    return part;
}

bool cm_part_commit(struct cm_store *store, struct cm_part_writer *part, enum cm_part_kind kind,
                    struct cm_error *error)
{
    if (part->file)
        cm_store_commit(store, part->file, kind, error);
    return cm_team_agree(part->team, error);
}

const char *cm_part_path(struct cm_part_writer *part, const char *name)
{
    snprintf(part->path, sizeof part->path, "%s/%s", part->group, name);
    return part->path;
}

void cm_part_put_json(const struct cm_part_writer *part, const char *name, json_t *value)
{
    cm_file_put_json(part->file, part->group, name, value);
}

static void append_rows(void *context, int rank, const void *rows, size_t bytes)
{
    const struct cm_part_writer *part = context;
    if (bytes || rank == 0)
        cm_file_append(part->file, part->path, part->table, rows, bytes / part->table->row_bytes);
}

void cm_part_collect_table(struct cm_part_writer *part, const char *name,
                           const struct cm_table *table, const void *rows, size_t count)
{
    cm_part_path(part, name);
    part->table = table;
    cm_team_collect(part->team, rows, count * table->row_bytes, append_rows, part);
}

void cm_part_collect_any(struct cm_part_writer *part, const char *name,
                         const struct cm_table *table, const void *rows, size_t count)
{
    if (cm_team_first(part->team, count > 0) >= 0)
        cm_part_collect_table(part, name, table, rows, count);
}

static void put_matrix_row(void *file, int rank, const void *values, size_t bytes)
{
    (void)bytes;
    cm_file_put_row(file, rank, values);
}

void cm_part_collect_matrix(struct cm_part_writer *part, const char *name, const double *values,
                            size_t count)
{
    if (part->file)
        cm_file_start_matrix(part->file, cm_part_path(part, name), part->team->ranks, count);
    cm_team_collect(part->team, values, count * sizeof *values, put_matrix_row, part->file);
}
