#include "config.h"

#include "src/cli/table_imports.h"

#include "src/cli/table_groups.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(const char *text)
{
    return text ? text : "";
}

bool cm_is_imported(const struct cm_summary_row *row)
{
    return *text_of(row->source) && strcmp(row->source, "measured") != 0;
}

bool cm_starts_imported_test(const struct cm_summary_row *row)
{
    return cm_is_imported(row) && cm_job_size(row, "test", 0) != cm_job_size(row - 1, "test", 0);
}

static void print_text(const char *before, const char *text, const char *after)
{
    char *copy = cm_printable(cm_format("%s", text_of(text)));
    if (*copy)
        printf("%s%s%s", before, copy, after);
    free(copy);
}

static void print_count(const char *before, int64_t count, const char *noun)
{
    printf("%s%" PRId64 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

void cm_print_imported_setting(const struct cm_summary_row *rows, size_t count)
{
    json_t *metrics = json_loads(text_of(rows->metrics), 0, NULL);
    int64_t ranks = cm_job_size(rows, "job_ranks", rows->ranks);
    int64_t nodes = cm_job_size(rows, "job_nodes", rows->nodes);
    print_text("", rows->label, ", ");
    if (ranks < 0)
        printf("an unknown number of ranks");
    else
        print_count("", ranks, "rank");
    if (nodes >= 0)
        print_count(" on ", nodes, "node");
    print_text(", ", json_string_value(json_object_get(metrics, "hosts")), "");
    print_text(": ", rows->device, "");
    print_text(" (", rows->backend, ")");
    print_text("\nimported from ", json_string_value(json_object_get(metrics, "log")), "");

    size_t ok = 0, checked = 0;
    for (size_t i = 0; i < count; i++) {
        ok += strcmp(text_of(rows[i].status), "ok") == 0;
        checked += strcmp(text_of(rows[i].verified), "full") == 0;
    }
    if (ok) {
        print_text("\nmean times by ", rows->source, ", not medians");
        printf("; it checked %zu of these %zu results, and clustermark none", checked, ok);
    }
    putchar('\n');
    json_decref(metrics);
}
