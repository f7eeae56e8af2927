#include "config.h"

#include "src/results/findings.h"

#include "src/results/parts.h"

#include <stdlib.h>

void cm_findings_put(struct cm_file *file, const struct cm_findings *findings)
{
    cm_file_put_text(file, "/", "verdict", findings->verdict);
    cm_file_put_text(file, "/", "exclude", findings->exclude);
    cm_file_put_integer(file, "/", "judged_hosts", findings->hosts);
    cm_file_put_integer(file, "/", "judged_devices", findings->devices);
    cm_file_append(file, "/findings", &cm_finding_table, findings->rows.data, findings->rows.count);
    cm_file_append(file, "/judged", &cm_judged_table, findings->tests.data, findings->tests.count);
}

bool cm_findings_get(struct cm_file *file, struct cm_findings *findings)
{
    *findings = (struct cm_findings){
        cm_file_get_text(file, "/", "verdict"),
        cm_file_get_text(file, "/", "exclude"),
        cm_file_get_integer(file, "/", "judged_hosts"),
        cm_file_get_integer(file, "/", "judged_devices"),
        {&cm_finding_table},
        {&cm_judged_table},
    };
    cm_file_get_rows(file, "/findings", &findings->rows);
    cm_file_get_rows(file, "/judged", &findings->tests);
    return findings->verdict;
}

bool cm_findings_in_parts(const char *folder, int launches, int cases, struct cm_findings *findings)
{
    char *path = cm_parts_findings_file(folder);
    struct cm_error error = {0};
    struct cm_file *file = cm_file_open(path, &error);
    free(path);
    *findings = (struct cm_findings){0};
    if (!file)
        return false;
    if (cm_file_get_integer(file, "/", "judged_launches") == launches &&
        cm_file_get_integer(file, "/", "judged_cases") == cases)
        cm_findings_get(file, findings);
    if (!cm_file_close(file, &error))
        cm_findings_free(findings);
    return findings->verdict;
}

void cm_findings_free(struct cm_findings *findings)
{
    free(findings->verdict);
    free(findings->exclude);
    cm_rows_free(&findings->rows);
    cm_rows_free(&findings->tests);
    *findings = (struct cm_findings){0};
}
