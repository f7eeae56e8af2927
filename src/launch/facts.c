#include "config.h"

#include "src/launch/facts.h"

#include "src/launch/differences.h"
#include "src/launch/identity.h"
#include "src/results/hdf5_file.h"
#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

#define SAME_IMAGE "Bring the hosts to one image, or leave these out (--exclude)"
#define SAME_SETTING                                                                               \
    "Set it alike for every rank (mpirun passes a variable to other hosts only with -x)"

static const char *const communication[] = {
    "NCCL_*",        "UCX_*",         "FI_*",           "MPICH_*",       "OMPI_MCA_pml*",
    "OMPI_MCA_btl*", "OMPI_MCA_mtl*", "OMPI_MCA_coll*", "OMPI_MCA_osc*", NULL,
};
/* These say nothing of speed, or are meant to differ from host to host. */
static const char *const own_affair[] = {
    "NCCL_DEBUG*", "NCCL_*DUMP_FILE", "NCCL_HOSTID", "NCCL_CONF_FILE",
    "UCX_LOG_*",   "FI_LOG_*",        NULL,
};
/* These may give each rank the card that is nearest to it. */
static const char *const per_rank[] = {
    "NCCL_IB_HCA",        "NCCL_SOCKET_IFNAME",    "UCX_NET_DEVICES",
    "FI_CXI_DEVICE_NAME", "OMPI_MCA_*_if_include", NULL,
};

static void add_version(json_t *versions, const char *name, void (*version)(char *, size_t))
{
    char text[256] = "";
    version(text, sizeof text);
    cm_repair_utf8(text);
    json_object_set_new(versions, name, json_string(cm_trim(text)));
}

static void add_versions(json_t *versions, const struct cm_impl *const *impls,
                         enum cm_backend backend)
{
    for (; *impls; impls++)
        if ((*impls)->library && (*impls)->backend == backend)
            add_version(versions, (*impls)->library, (*impls)->version);
}

json_t *cm_library_versions(const struct cm_registry *registry, enum cm_backend backend)
{
    json_t *versions = json_object();
    add_version(versions, "mpi", cm_mpi_version);
    add_version(versions, "hdf5", cm_hdf5_version);
    if (cm_backend_ops(backend)->version)
        add_version(versions, cm_backend_names[backend], cm_backend_ops(backend)->version);
    add_versions(versions, registry->comms, backend);
    for (const struct cm_workload *const *workload = registry->workloads; *workload; workload++)
        add_versions(versions, (*workload)->impls, backend);
    return versions;
}

static void add_hardware(json_t *facts, const struct cm_runner *runner, const struct cm_nics *nics)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    const struct cm_metering *metering = runner->metering;
    bool gpu = info->backend == CM_CUDA;
    char *model = gpu ? cm_format("%s (%d SMs)", info->name, info->units) : NULL;
    cm_add_fact(facts, (struct cm_fact){gpu ? "the GPU model" : "the CPU model",
                                        gpu ? model : info->name, "device",
                                        "Measure each kind by itself (--constraint, --exclude), "
                                        "since the slowest sets the pace"});
    free(model);
    char *threads = gpu ? NULL : cm_format("%d", info->units);
    cm_add_fact(facts, (struct cm_fact){"a rank's number of threads", threads, "threads",
                                        "Give every rank as many cores (--ntasks-per-node, "
                                        "--cpus-per-task), or set OMP_NUM_THREADS"});
    free(threads);

    /* Of ranks that share a GPU, only one reads it. */
    if (gpu && !runner->placement->gpus_shared && metering->count > 0 &&
        metering->meters[0]->scope == CM_SCOPE_GPU && !isnan(metering->meters[0]->power_limit_w)) {
        char *limit = cm_format("%.0f W", metering->meters[0]->power_limit_w);
        cm_add_fact(facts, (struct cm_fact){"the GPU's power limit", limit, "power_limit",
                                            "Give every GPU the same (nvidia-smi -pl)"});
        free(limit);
    }

    char *cards = cm_describe_nics(nics);
    cm_add_fact(facts, (struct cm_fact){"the set of fast cards", cards, "nics",
                                        "Look for a port that is down or slow (ibstat)"});
    free(cards);
}

static void add_software(json_t *facts, const struct cm_inspection *inspection)
{
    const struct cm_rank_row *row = &inspection->rank;
    cm_add_fact(facts, (struct cm_fact){"the GPU driver", row->driver, "driver", SAME_IMAGE});
    cm_add_fact(facts, (struct cm_fact){"the kernel", row->kernel, "kernel", SAME_IMAGE});
    const char *name;
    json_t *version;
    json_object_foreach (inspection->libraries, name, version) {
        char *phrase = cm_format("the %s library", name);
        if (strcmp(name, "hdf5") != 0)
            cm_add_fact(facts, (struct cm_fact){phrase, json_string_value(version), "library",
                                                "Load the same modules on every host, and pass "
                                                "LD_LIBRARY_PATH on to them (mpirun -x)"});
        free(phrase);
    }
}

static void add_settings(json_t *facts, json_t *files)
{
    json_t *settings = cm_own_settings(), *value;
    const char *name;
    json_object_foreach (files, name, value)
        json_object_update_missing(settings, value);
    json_object_foreach (settings, name, value) {
        if (!cm_setting_is_recorded(name) || !cm_setting_matches(name, communication) ||
            cm_setting_matches(name, own_affair))
            continue;
        char *quoted = cm_format("'%s'", json_string_value(value));
        cm_add_fact(facts, (struct cm_fact){name, quoted, "setting", SAME_SETTING,
                                            cm_setting_matches(name, per_rank)});
        free(quoted);
    }
    json_decref(settings);
}

json_t *cm_own_facts(const struct cm_runner *runner, const struct cm_inspection *inspection)
{
    json_t *facts = json_object();
    add_hardware(facts, runner, &inspection->nics);
    add_software(facts, inspection);
    add_settings(facts, inspection->nccl_files);
    return facts;
}
