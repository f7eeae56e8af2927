/* A case's outcome, and getting its rows to the leader. */
#include "config.h"

#include "src/division/divider.h"

#include "src/case/determinism.h"

#include <stdio.h>
#include <stdlib.h>

void cm_outcome_plan(struct cm_outcome *outcome, const struct cm_runner *runner,
                     const struct cm_spec *spec, int ranks)
{
    struct cm_measurement *own = &outcome->own;
    *own = (struct cm_measurement){.metered.telemetry = {&cm_telemetry_table}};
    cm_instance_plan(&own->instance, spec, &runner->placement->device.info, 0, ranks);
}

struct cm_summary_row *cm_outcome_add_row(struct cm_outcome *outcome,
                                          const struct cm_runner *runner)
{
    struct cm_summary_row *row = cm_rows_add(&outcome->rows);
    cm_determinism_describe(&outcome->own.instance);
    cm_instance_describe(&outcome->own.instance, row);
    row->ranks = runner->team->ranks;
    row->nodes = runner->nodes;
    row->source = cm_format("measured");
    return row;
}

void cm_outcome_skip(struct cm_outcome *outcome, const struct cm_runner *runner)
{
    outcome->status = CM_SKIPPED;
    if (runner->team->rank == 0)
        cm_outcome_add_row(outcome, runner);
}

void cm_add_metrics(struct cm_summary_row *row, json_t *more)
{
    json_t *metrics = json_loads(row->metrics, 0, NULL);
    json_object_update(metrics, more);
    free(row->metrics);
    row->metrics = json_dumps(metrics, 0);
    json_decref(metrics);
    json_decref(more);
}

json_t *cm_hops_json(int hops)
{
    return hops == CM_UNKNOWN_HOPS ? json_null() : json_integer(hops);
}

void cm_outcome_agree(struct cm_outcome *outcome, const struct cm_team *team, enum cm_status own)
{
    double worst[] = {own, own == CM_STOPPED};
    cm_team_max(team, worst, CM_LENGTH(worst));
    outcome->status = worst[1] ? CM_STOPPED : (enum cm_status)worst[0];
}

/* A row is sent as its struct, followed by its texts. */
static char *pack_row(const struct cm_summary_row *row, size_t *bytes)
{
    char *packed;
    FILE *out = open_memstream(&packed, bytes);
    if (!out)
        cm_abort("out of host memory");
    fwrite(row, sizeof *row, 1, out);
    for (const struct cm_column *column = cm_summary_table.columns; column->name; column++) {
        const char *text = cm_column_owns_text(column) ? *(char **)cm_cell(row, column) : NULL;
        if (text)
            fwrite(text, strlen(text) + 1, 1, out);
    }
    fclose(out);
    return packed;
}

static void unpack_row(void *rows, int rank, const void *packed, size_t bytes)
{
    (void)rank;
    if (bytes == 0)
        return;
    struct cm_summary_row *row = memcpy(cm_rows_add(rows), packed, sizeof *row);
    const char *next = (const char *)packed + sizeof *row;
    for (const struct cm_column *column = cm_summary_table.columns; column->name; column++) {
        char **text = cm_cell(row, column);
        if (cm_column_owns_text(column) && *text) {
            *text = cm_format("%s", next);
            next += strlen(next) + 1;
        }
    }
}

void cm_outcome_collect(struct cm_outcome *outcome, const struct cm_team *team,
                        const struct cm_summary_row *row)
{
    size_t bytes = 0;
    char *packed = row ? pack_row(row, &bytes) : NULL;
    cm_team_collect(team, packed, bytes, unpack_row, &outcome->rows);
    free(packed);
}
