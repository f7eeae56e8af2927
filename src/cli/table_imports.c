#include "config.h"

#include "src/cli/table_imports.h"

#include "src/cli/table_groups.h"

#include <string.h>

bool cm_is_imported(const struct cm_summary_row *row)
{
    return *cm_or_empty(row->source) && strcmp(row->source, "measured") != 0;
}

bool cm_starts_imported_test(const struct cm_summary_row *row)
{
    return cm_is_imported(row) && cm_job_size(row, "test", 0) != cm_job_size(row - 1, "test", 0);
}

void cm_print_import_notes(const struct cm_summary_row *rows, size_t count)
{
    json_t *metrics = cm_row_metrics(rows);
    const char *log = json_string_value(json_object_get(metrics, "log"));
    if (*cm_or_empty(log))
        cm_wrap(stdout, "", "    ", "imported from %s", log);
    json_decref(metrics);

    size_t ok = 0, checked = 0;
    for (size_t i = 0; i < count; i++) {
        ok += strcmp(cm_or_empty(rows[i].status), "ok") == 0;
        checked += strcmp(cm_or_empty(rows[i].verified), "full") == 0;
    }
    if (ok)
        cm_wrap(stdout, "", "    ",
                "mean times by %s, not medians; it checked %zu of these %zu results, and "
                "clustermark none",
                rows->source, checked, ok);
}
