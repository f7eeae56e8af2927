#include "config.h"

#include "src/division/run_case.h"

#include "src/cluster/watch.h"

#include <stdlib.h>

const struct cm_division cm_by_group = {"group"};

bool cm_divider_open(struct cm_runner *runner, struct cm_error *error)
{
    runner->divider = NULL;
    return !cm_error_is_set(error);
}

void cm_divider_close(struct cm_runner *runner)
{
    free(runner->divider);
}

const char *cm_topology_switches(const struct cm_runner *runner)
{
    (void)runner;
    return NULL;
}

enum cm_status cm_run_case(struct cm_runner *runner, const struct cm_planned_case *planned,
                           struct cm_store *store, struct cm_rows *rows, struct cm_error *error)
{
    struct cm_measurement measurement;
    cm_measure(runner, planned->spec, &measurement);
    enum cm_status status = measurement.instance.status;
    measurement.row.index = planned->index;
    measurement.row.label = cm_format("%s", planned->label);
    if (store && status != CM_STOPPED) {
        cm_watch_recording();
        cm_record_case(store, runner, &measurement, error);
    }
    if (runner->team->rank == 0 && status != CM_STOPPED) {
        *(struct cm_summary_row *)cm_rows_add(rows) = measurement.row;
        cm_row_init(&cm_summary_table, &measurement.row);
    }
    cm_measurement_free(&measurement);
    return status;
}

void cm_describe_case(const struct cm_planned_case *planned, const struct cm_device_info *info,
                      int ranks, struct cm_rows *rows)
{
    struct cm_instance instance;
    struct cm_summary_row *row = cm_rows_add(rows);
    cm_instance_plan(&instance, planned->spec, info, 0, ranks);
    if (instance.status == CM_OK)
        instance.status = CM_STOPPED;
    cm_instance_describe(&instance, row);
    row->index = planned->index;
    row->label = cm_format("%s", planned->label);
    cm_instance_free(&instance);
}
