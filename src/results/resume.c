#include "config.h"

#include "src/results/resume.h"

#include "src/cluster/team.h"

#include <clustermark/pattern.h>

#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

char *cm_plan_digest(const struct cm_plan *plan, int ranks, bool energy)
{
    uint64_t digest = cm_hash(0, energy);
    for (const struct cm_spec *spec = plan->specs; spec < plan->specs + plan->count; spec++) {
        char *key = cm_spec_key(spec, ranks);
        char *line = cm_format("%s %" PRId64 " %" PRId64 " %a\n", key, spec->sampling.samples,
                               spec->sampling.warmup, spec->sampling.seconds);
        digest = cm_hash_text(digest, line);
        free(key);
        free(line);
    }
    return cm_format("%016" PRIx64, digest);
}

static bool same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool check_plan(const char *path, const struct cm_saved *saved,
                       const struct cm_output *output, struct cm_error *error)
{
    if (!saved->plan_digest || !*saved->plan_digest)
        return cm_error_set(error, "cannot resume %s: it does not record its plan", path);
    if (output->judges)
        return same_text(saved->plan_digest, output->plan_digest) ||
               cm_error_set(error,
                            "cannot resume %s: it was not judged with these settings, this "
                            "sampling, these peaks and this device or number of threads. It was "
                            "run as: %s",
                            path, saved->command ? saved->command : "");
    if (saved->planned_ranks != output->ranks)
        return cm_error_set(error, "cannot resume %s: it ran on %" PRId64 " rank%s, and this is %d",
                            path, saved->planned_ranks, saved->planned_ranks == 1 ? "" : "s",
                            output->ranks);
    return same_text(saved->plan_digest, output->plan_digest) ||
           cm_error_set(error,
                        "cannot resume %s: its plan of %" PRId64 " cases differs from this one of "
                        "%d, in the cases, their sampling or the back end. It was run as: %s",
                        path, saved->planned_cases, output->planned_cases,
                        saved->command ? saved->command : "");
}

/* Whether the run is this job's own, from before Slurm requeued it. If so, it stays read. */
static bool read_if_requeued(const char *path, const struct cm_output *output,
                             struct cm_saved *saved)
{
    struct cm_error ignored = {0};
    if (cm_saved_read(path, saved, &ignored) &&
        same_text(saved->slurm_job, getenv("SLURM_JOB_ID")) &&
        saved->slurm_restart < cm_slurm_restarts() && check_plan(path, saved, output, &ignored) &&
        (output->path || (!saved->complete && same_text(saved->label, output->label))))
        return true;
    cm_saved_free(saved);
    return false;
}

/* The path of such a run, to free; or NULL. */
static char *find_requeued(const struct cm_output *output, struct cm_saved *saved)
{
    const char *job = getenv("SLURM_JOB_ID");
    if (!job || cm_slurm_restarts() <= 0)
        return NULL;
    if (output->path)
        return read_if_requeued(output->path, output, saved) ? cm_format("%s", output->path) : NULL;

    char *pattern = cm_format("clustermark-*-job%s-*.h5{," CM_PARTS_SUFFIX "}", job), *path = NULL;
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !path; i++) {
        char *name = found.gl_pathv[i];
        strstr(name, ".h5")[3] = '\0';
        path = read_if_requeued(name, output, saved) ? cm_format("%s", name) : NULL;
    }
    globfree(&found);
    free(pattern);
    return path;
}

bool cm_open_output(struct cm_store *store, const struct cm_output *output,
                    struct cm_saved *earlier, struct cm_error *error)
{
    char *path = NULL;
    *store = (struct cm_store){0};
    if (!output->resume) {
        path = find_requeued(output, earlier);
    } else if (cm_saved_exists(output->path)) {
        if (!cm_saved_read(output->path, earlier, error) ||
            !check_plan(output->path, earlier, output, error))
            return false;
        path = cm_format("%s", output->path);
    }
    if (!path)
        return cm_store_open(store, output->path, output->force, error);
    if (earlier->complete) {
        store->path = path;
        return true;
    }
    cm_store_reopen(store, path, earlier, error);
    free(path);
    return !cm_error_is_set(error);
}
