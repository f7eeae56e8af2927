#include "src/results/case_group.h"

void cm_put_case_attributes(struct cm_file *file, const char *group,
                            const struct cm_summary_row *row, struct cm_case_origin origin)
{
    const char *const texts[][2] = {
        {"key", origin.key},       {"workload", row->workload}, {"impl", row->impl},
        {"status", row->status},   {"reason", row->reason},     {"params", row->params},
        {"metrics", row->metrics}, {"timing", row->timing},
    };
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(file, group, texts[i][0], texts[i][1]);
    cm_file_put_real(file, group, "flops", row->flops);
    cm_file_put_real(file, group, "bytes", row->bytes);
    cm_file_put_real(file, group, "memory_bytes", row->memory_bytes);
    cm_file_put_integer(file, group, "launch", origin.launch);
    cm_file_put_integer(file, group, "attempt", origin.attempt);
    cm_file_put_integer(file, group, "retest_of", origin.retest_of);
}
