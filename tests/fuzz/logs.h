/* What the importers' fuzzers share: any bytes must import to rows that make sense. */
#ifndef CM_FUZZ_LOGS_H
#define CM_FUZZ_LOGS_H

#include "src/import/import.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void check_row(const struct cm_summary_row *row, const json_t *key)
{
    json_t *params = json_loads(row->params, 0, NULL), *metrics = json_loads(row->metrics, 0, NULL);
    assert(json_is_object(params) && json_object_get(metrics, "log") && json_is_string(key));
    json_decref(params);
    json_decref(metrics);
    const double figures[] = {row->time_s, row->bytes_per_s, row->busbw_bytes_per_s};
    bool ok = strcmp(row->status, "ok") == 0;
    for (int i = 0; i < CM_LENGTH(figures); i++)
        assert(isnan(figures[i]) || (ok && figures[i] >= 0 && isfinite(figures[i])));
    assert(ok != (*row->reason != '\0'));
}

/* Imports a copy of the bytes after `start`, with and without the user's options. */
static inline int import_bytes(const char *start, const uint8_t *data, size_t size,
                               const char *workload)
{
    size_t length = strlen(start);
    char *bytes = cm_allocate(length + size, 1);
    memcpy(bytes, start, length); /* NOLINT(bugprone-not-null-terminated-result): as a file */
    memcpy(bytes + length, data, size);
    struct cm_log log = {"log"};
    cm_log_read(&log, bytes, length + size);
    for (int helped = 0; helped < 2; helped++) {
        struct cm_import import = {{&cm_registry, helped ? workload : NULL, helped ? 4 : -1, ""}};
        cm_import_log(&import, &log, &(struct cm_error){0});
        for (size_t i = 0; i < import.rows.count; i++)
            check_row(cm_rows_at(&import.rows, i), json_array_get(import.keys, i));
        for (size_t i = 0; i < import.test_count; i++)
            assert(import.tests[i].cases > 0);
        cm_import_free(&import);
    }
    cm_log_free(&log);
    free(bytes);
    return 0;
}

#endif
