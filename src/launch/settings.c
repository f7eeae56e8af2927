/* The environment variables that bear on performance. Never the whole environment. */
#include "config.h"

#include "src/launch/identity.h"

#include "src/support/json.h"
#include "src/support/text.h"

#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const recorded[] = {
    "NCCL_*",
    "CUDA_*",
    "CUBLAS*",
    "CUDNN_*",
    "NVIDIA_TF32_OVERRIDE",
    "OMPI_MCA_*",
    "MPICH_*",
    "UCX_*",
    "FI_*",
    "OMP_*",
    "GOMP_*",
    "OPENBLAS_*",
    "CLUSTERMARK_BIND",
    "CLUSTERMARK_ISA",
    "SLURM_CLUSTER_NAME",
    "SLURM_JOB_ID",
    "SLURM_JOB_NAME",
    "SLURM_JOB_NODELIST",
    "SLURM_JOB_NUM_NODES",
    "SLURM_JOB_PARTITION",
    "SLURM_NTASKS",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPU_BIND_TYPE",
    "SLURM_GPUS_ON_NODE",
    "SLURM_GPUS_PER_NODE",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_TRES_PER_TASK",
    "SLURM_TRES_BIND",
    "SLURM_MPI_TYPE",
    "SLURM_RESTART_COUNT",
    "SLURM_STEP_ID",
    NULL,
};

/* Names that look like secrets, and what Open MPI's launcher passes to its own processes. */
static const char *const withheld[] = {
    "*KEY*",
    "*TOKEN*",
    "*SECRET*",
    "*PASSW*",
    "*PASSPHRASE*",
    "*_PASS",
    "*_PWD",
    "*CREDENTIAL*",
    "*AUTH*",
    "*COOKIE*",
    "OMPI_MCA_orte_*",
    "OMPI_MCA_ess*",
    "OMPI_MCA_pmix",
    "OMPI_MCA_initial_wdir",
    "OMPI_MCA_shmem_RUNTIME_*",
    "OMPI_MCA_num_procs",
    NULL,
};

static bool matches(const char *name, const char *const *patterns, int flags)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, flags) == 0)
            return true;
    return false;
}

bool cm_setting_matches(const char *name, const char *const *patterns)
{
    return matches(name, patterns, 0);
}

bool cm_setting_is_recorded(const char *name)
{
    return matches(name, recorded, 0) && !matches(name, withheld, FNM_CASEFOLD);
}

json_t *cm_own_settings(void)
{
    json_t *settings = json_object();
    for (char **entry = environ; *entry; entry++) {
        char *name = cm_format("%s", *entry), *value = strchr(name, '=');
        cm_repair_utf8(name);
        if (value)
            *value++ = '\0';
        if (value && cm_setting_is_recorded(name))
            json_object_set_new(settings, name, json_string(value));
        free(name);
    }
    return settings;
}

/* The context maps each name, and each value of it ("=VALUE", or "" for unset), to its ranks. */
static void add_changes(void *context, int rank, const void *text, size_t bytes)
{
    json_t *changed = bytes ? json_loadb(text, bytes, 0, NULL) : NULL, *value;
    const char *name;
    json_object_foreach (changed, name, value) {
        char *key =
            json_is_null(value) ? cm_format("%s", "") : cm_format("=%s", json_string_value(value));
        json_array_append_new(
            cm_json_member(cm_json_member(context, name, json_object), key, json_array),
            json_integer(rank));
        free(key);
    }
    json_decref(changed);
}

static void add_row(struct cm_rows *rows, const char *name, const char *value, const json_t *ranks)
{
    int count = (int)json_array_size(ranks), *numbers = cm_allocate(count, sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = (int)json_integer_value(json_array_get(ranks, i));
    struct cm_setting_row *row = cm_rows_add(rows);
    *row = (struct cm_setting_row){cm_format("%s", name), cm_format("%s", value ? value : ""),
                                   value != NULL, cm_format_ranges(numbers, count)};
    free(numbers);
}

struct cm_rows cm_gather_settings(const struct cm_team *team)
{
    json_t *ours = cm_own_settings(), *differences = json_object(), *value, *ranks;
    char *text = json_dumps(ours, 0);
    cm_team_broadcast_text(team, &text);
    json_t *leaders = json_loads(text, 0, NULL), *changed = cm_json_changes(leaders, ours);
    free(text);
    text = json_dumps(changed, 0);
    cm_team_collect(team, text, json_object_size(changed) ? strlen(text) : 0, add_changes,
                    differences);
    free(text);

    struct cm_rows rows = {&cm_setting_table};
    const char *name, *key;
    json_object_foreach (ours, name, value)
        add_row(&rows, name, json_string_value(value), NULL);
    json_object_foreach (differences, name, value)
        json_object_foreach (value, key, ranks)
            add_row(&rows, name, key[0] ? key + 1 : NULL, ranks);
    json_decref(ours);
    json_decref(leaders);
    json_decref(changed);
    json_decref(differences);
    return rows;
}
