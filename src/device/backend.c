#include "config.h"

#include "src/device/backend.h"

#include "src/support/text.h"

#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

const struct cm_backend_ops *cm_backend_ops(enum cm_backend backend)
{
    static const struct cm_backend_ops *const backends[CM_BACKEND_COUNT] = {
        [CM_CPU] = &cm_cpu_backend,
#ifdef HAVE_CUDA
        [CM_CUDA] = &cm_cuda_backend,
#endif
    };
    return backends[backend];
}

int cm_gpu_count(struct cm_error *why_none)
{
    const struct cm_backend_ops *cuda = cm_backend_ops(CM_CUDA);
    if (cuda)
        return cuda->count(why_none);
    cm_error_set(why_none, "this clustermark was built without CUDA");
    return 0;
}

static bool names_gpus(const char *value)
{
    static const char *const none[] = {"", "-1", "none", "void", "NoDevFiles", NULL};
    return value && cm_find_name(value, none) < 0;
}

/* A device cgroup leaves other jobs' GPUs in /dev, but refuses to open them. */
static bool can_open_a_gpu(void)
{
    glob_t files;
    bool found = false;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &files) != 0)
        return false;
    for (size_t i = 0; i < files.gl_pathc && !found; i++) {
        int file = open(files.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        found = file >= 0;
        if (found)
            close(file);
    }
    globfree(&files);
    return found;
}

const char *cm_gpu_evidence(void)
{
    if (names_gpus(getenv("SLURM_STEP_GPUS")))
        return "SLURM_STEP_GPUS is set";
    if (names_gpus(getenv("SLURM_JOB_GPUS")))
        return "SLURM_JOB_GPUS is set";
    const char *count = getenv("SLURM_GPUS_ON_NODE");
    if (count && strtol(count, NULL, 10) > 0)
        return "SLURM_GPUS_ON_NODE is set";
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        return names_gpus(visible) ? "CUDA_VISIBLE_DEVICES is set" : NULL;
    return can_open_a_gpu() ? "/dev has an NVIDIA GPU" : NULL;
}

struct cm_device_info cm_absent_gpu(void)
{
    return (struct cm_device_info){
        .backend = CM_CUDA,
        .name = "a GPU like the H100",
        .units = 132,
        .capability = 90,
        .cache_bytes = 50 << 20,
        .memory_bytes_per_s = NAN,
        .memory_bytes = (int64_t)79 << 30,
    };
}
