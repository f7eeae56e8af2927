/* What the jobs' nodes will have, which the machine that submits them cannot see for itself. */
#include "config.h"

#include "src/study/study.h"

#include "src/device/backend.h"
#include "src/study/command.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SAY_GPUS "gpus_per_node in a profile, or -- --gpus-per-node=N"

/* Of a node. */
struct gpus {
    int fewest, most;
    char elsewhere[64]; /* another partition that has some */
};

/* In a list such as "gpu:h100:4(S:0,1),gpu:2,nic:1". */
static int count_gpus(const char *gres)
{
    int gpus = 0;
    for (const char *item = gres; *item; item += *item == ',') {
        size_t length = strcspn(item, ",(");
        const char *colon = memrchr(item, ':', length);
        if (colon && strncmp(item, "gpu:", 4) == 0)
            gpus += isdigit((unsigned char)colon[1]) ? (int)strtol(colon + 1, NULL, 10) : 1;
        item += length;
        if (*item == '(')
            item += strcspn(item, ")");
        item += strcspn(item, ",");
    }
    return gpus;
}

static void note(struct gpus *gpus, int count)
{
    gpus->fewest = count < gpus->fewest ? count : gpus->fewest;
    gpus->most = count > gpus->most ? count : gpus->most;
}

/* NULL for the default. */
static const char *partition_of(const struct cm_site *site)
{
    const char *named = cm_site_option(site, "partition");
    return named ? named : getenv("SBATCH_PARTITION");
}

/* Lines of a partition, with a * if it is the default, a blank, and the field. To free; or NULL. */
static char *sinfo(const char *named, char field, struct cm_error *error)
{
    char *format = cm_format("--format=%%P %%%c", field);
    char *choice = named ? cm_format("--partition=%s", named) : NULL;
    cm_unset_all("SINFO_");
    char *answer = cm_ask((const char *[]){"sinfo", "--noheader", format, choice, NULL}, error);
    free(format);
    free(choice);
    return answer;
}

static bool ask_partition(const struct cm_site *site, struct gpus *gpus, struct cm_error *error)
{
    const char *named = partition_of(site);
    char *answer = sinfo(named, 'G', error);
    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        const char *partition = strsep(&line, " ");
        if (line && (named || strchr(partition, '*')))
            note(gpus, count_gpus(line));
        else if (line && count_gpus(line))
            cm_copy_text(gpus->elsewhere, sizeof gpus->elsewhere, partition);
    }
    if (gpus->most < 0 && named)
        cm_error_set(error, "sinfo shows no partition '%.60s'", named);
    else if (gpus->most < 0)
        cm_error_set(error, "sinfo shows no default partition");
    free(answer);
    return !cm_error_is_set(error);
}

/* No variable tells this for every way of asking for GPUs. */
static bool ask_allocation(struct gpus *gpus, struct cm_error *error)
{
    char *answer = cm_ask(
        (const char *[]){"scontrol", "--details", "show", "job", getenv("SLURM_JOB_ID"), NULL},
        error);
    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        const char *gres = strstr(line, " GRES=");
        if (strstr(line, " CPU_IDs="))
            note(gpus, gres ? count_gpus(gres + strlen(" GRES=")) : 0);
    }
    if (gpus->most < 0)
        cm_error_set(error, "scontrol shows no nodes of job %.20s", getenv("SLURM_JOB_ID"));
    free(answer);
    return !cm_error_is_set(error);
}

static bool find_gpus(struct cm_study *study, bool wanted, bool dry_run, struct cm_error *error)
{
    struct gpus gpus = {INT_MAX, -1};
    struct cm_error silence = {0};
    const char *place = study->as_steps ? "allocation" : "partition";
    if (!(study->as_steps ? ask_allocation(&gpus, &silence)
                          : ask_partition(&study->site, &gpus, &silence))) {
        if (!dry_run)
            return cm_error_set(error, "cannot tell how many GPUs a node has (%s); give " SAY_GPUS,
                                silence.text);
        cm_say("warning: cannot tell how many GPUs a node has (%s), so these scripts ask for %s; "
               "give " SAY_GPUS,
               silence.text, wanted ? "one" : "none, and measure the CPUs");
        study->site.gpus_per_node = wanted;
        return true;
    }
    if (gpus.fewest != gpus.most)
        return cm_error_set(error, "the %s's nodes have from %d to %d GPUs; give " SAY_GPUS, place,
                            gpus.fewest, gpus.most);
    if (!gpus.most && *gpus.elsewhere)
        return cm_error_set(error,
                            "the default partition has no GPUs, but %s has; name a partition, or "
                            "say --backend cpu",
                            gpus.elsewhere);
    if (!gpus.most && !wanted)
        cm_say("warning: Slurm shows no GPUs in the %s, so the study measures the CPUs", place);
    study->site.gpus_per_node = gpus.most;
    return true;
}

static int allocation_count(const char *variable)
{
    const char *text = getenv(variable);
    int count = CM_NOT_GIVEN;
    if (text)
        cm_parse_count(text, 1, CM_MOST_RANKS_PER_NODE, &count, &(struct cm_error){0});
    return count;
}

static void settle_ranks(struct cm_study *study, int inside_node)
{
    struct cm_site *site = &study->site;
    int tasks = study->as_steps ? allocation_count("SLURM_NTASKS_PER_NODE") : CM_NOT_GIVEN;
    if (site->ranks_per_node < 0)
        site->ranks_per_node = site->gpus_per_node > 0 ? site->gpus_per_node
                               : tasks > 0             ? tasks
                               : inside_node           ? inside_node
                                                       : 1;
    if (site->cpus_per_rank < 0 && tasks >= site->ranks_per_node)
        site->cpus_per_rank = allocation_count("SLURM_CPUS_PER_TASK");
}

bool cm_study_settle_nodes(struct cm_study *study, int asked_backend, int inside_node, bool dry_run,
                           struct cm_error *error)
{
    struct cm_site *site = &study->site;
    /* Only sbatch reads the first, and sinfo and squeue must look where the jobs go. */
    const char *cluster = getenv("SBATCH_CLUSTERS");
    if (cluster && !study->as_steps)
        setenv("SLURM_CLUSTERS", cluster, 0);
    if (site->gpus_per_node < 0 && asked_backend == CM_CPU)
        site->gpus_per_node = 0;
    else if (site->gpus_per_node < 0 && inside_node && !study->as_steps)
        site->gpus_per_node = inside_node;
    else if (site->gpus_per_node < 0 && !find_gpus(study, asked_backend == CM_CUDA, dry_run, error))
        return false;

    study->backend = asked_backend >= 0 ? asked_backend : site->gpus_per_node ? CM_CUDA : CM_CPU;
    if (study->backend == CM_CUDA && !site->gpus_per_node && site->ranks_per_node < 0)
        return cm_error_set(error,
                            "--backend cuda, but the jobs would ask for no GPUs. Where Slurm "
                            "does not count them, give their number as ntasks_per_node");
    if (study->backend == CM_CUDA && !cm_backend_ops(CM_CUDA) && !dry_run && !site->program &&
        !site->container)
        return cm_error_set(error, "the jobs will have GPUs, but this clustermark was built "
                                   "without CUDA. To measure the CPUs, say --backend cpu");
    settle_ranks(study, inside_node);
    return true;
}

bool cm_study_settle_time(struct cm_study *study, bool dry_run, struct cm_error *error)
{
    const struct cm_site *site = &study->site;
    const char *named = partition_of(site);
    struct cm_error ignored = {0};
    char *answer = dry_run || study->as_steps ? NULL : sinfo(named, 'l', &ignored);
    int longest = 0;
    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        const char *partition = strsep(&line, " ");
        int minutes = CM_MOST_MINUTES; /* for "infinite" */
        if (!line || !(named || strchr(partition, '*')))
            continue;
        cm_parse_minutes(line, &minutes, &ignored);
        longest = minutes > longest ? minutes : longest;
    }
    free(answer);
    study->most_minutes = longest ? longest : CM_MOST_MINUTES;
    return site->minutes <= study->most_minutes || cm_site_option(site, "qos") ||
           cm_site_option(site, "reservation") ||
           cm_error_set(error,
                        "the time is %d minutes, and the partition allows %d; give a shorter time "
                        "and more requeues, or a qos that lifts the limit",
                        site->minutes, study->most_minutes);
}
