/* The operations that plug-ins can implement, and their templates. */
#include "config.h"

#include "src/plugin/plugin.h"

#include "src/support/files.h"

#include <stdlib.h>

const char *const cm_plugin_operations[] = {
    "gemm",    "quant_gemm", "attention", "decode_attention", "rmsnorm",
    "softmax", "swiglu",     "rope",      "cross_entropy",    "embedding",
    "adamw",   "stream",     NULL,
};

/* Besides gemm itself, these reach its implementations only through cm_gemm_impl_of. */
static const char *const gemm_users[] = {"power_step", "soak",    "pipelined_gemm",
                                         "summa",      "offload", NULL};

const char *cm_plugin_operation_of(const struct cm_workload *workload)
{
    bool borrows = cm_find_name(workload->name, gemm_users) >= 0;
    int index = cm_find_name(borrows ? "gemm" : workload->name, cm_plugin_operations);
    return index < 0 ? NULL : cm_plugin_operations[index];
}

char *cm_plugin_template(const char *operation, enum cm_backend backend, struct cm_error *error)
{
    int index = cm_find_name(operation, cm_plugin_operations);
    if (index < 0) {
        cm_unknown_name(error, "operation", operation, cm_plugin_operations);
        return NULL;
    }
    char *relative =
        cm_format("templates/%s.%s", cm_plugin_operations[index], backend == CM_CUDA ? "cu" : "c");
    char *path = cm_data_path(relative), *text = cm_read_text(path, error);
    free(relative);
    free(path);
    return text;
}
