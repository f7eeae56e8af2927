/* The command line of `submit`, and the order of its steps. */
#include "config.h"

#include "src/cli/run.h"

#include "src/device/backend.h"
#include "src/plan/models.h"
#include "src/plan/named_plugins.h"
#include "src/results/measured_peaks.h"
#include "src/results/resume.h"
#include "src/study/study.h"
#include "src/support/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 100000 };

static const struct cm_option run_options[] = {CM_RUN_OPTIONS};
static const struct cm_option options[] = {
    {"nodes", "LIST", "node counts, such as 1,2,4,8 or 1..64; a rank for each GPU"},
    {"gpus", "LIST", "GPU counts inside one node"},
    {"output", "DIR", "the study's folder", 'o'},
    {"repeats", "N", "run each point as N jobs (default: 1)"},
    {"profile", "FILE", "the site's account, partition, GPUs, modules, launcher and container"},
    {"max-node-hours", "H", "start nothing if the jobs could take more"},
    {"dry-run", NULL, "only write the scripts"},
    CM_RUN_OPTIONS,
    {0},
};

struct submission {
    struct cm_arguments arguments;
    struct cm_run run;
    struct cm_study study;
    struct cm_values nodes, gpus;
    int repeats;
    bool dry_run;
};

/* 1..48 doubles as far as 32, which would leave out the whole machine unnoticed. */
static void say_if_end_is_missed(const char *name, const char *text, const struct cm_values *values)
{
    const char *item = strrchr(text, ','), *to = strstr(item ? item : text, "..");
    int64_t end, last = values->items[values->count - 1];
    if (to && cm_parse_integer(to + 2, &end, &(struct cm_error){0}) && end != last)
        cm_say("%s doubles as far as %" PRId64 "; add ,%" PRId64 " for that point too", name, last,
               end);
}

static bool read_list(const struct cm_arguments *arguments, const struct cm_param *param,
                      struct cm_values *values, struct cm_error *error)
{
    const char *text = cm_option(arguments, param->name + 2);
    if (text && cm_parse_values(NULL, param, text, CM_CPU, values, error))
        say_if_end_is_missed(param->name, text, values);
    return !cm_error_is_set(error);
}

static int largest(const struct cm_values *values)
{
    int64_t most = 0;
    for (int i = 0; i < values->count; i++)
        most = values->items[i] > most ? values->items[i] : most;
    return (int)most;
}

static bool read_points(struct submission *s, struct cm_error *error)
{
    static const struct cm_param nodes = {"--nodes", CM_NUMBER, .min = 1, .max = MOST_NODES},
                                 gpus = {"--gpus", CM_NUMBER, .min = 1,
                                         .max = CM_MOST_RANKS_PER_NODE};
    const char *repeats = cm_option(&s->arguments, "repeats");
    const char *hours = cm_option(&s->arguments, "max-node-hours");
    const char *folder = cm_option(&s->arguments, "output");
    if (!read_list(&s->arguments, &nodes, &s->nodes, error) ||
        !read_list(&s->arguments, &gpus, &s->gpus, error))
        return false;
    if (!s->nodes.count && !s->gpus.count)
        return cm_error_set(error, "submit needs the points: --nodes 1,2,4 or --gpus 1,2,4");
    if (!folder || !*folder)
        return cm_error_set(error, "submit needs the study's folder: -o DIR");
    if (repeats && !cm_parse_count(repeats, 1, CM_MOST_TRIALS, &s->repeats, error))
        return cm_error_prefix(error, "--repeats");
    if (hours && !cm_parse_positive(hours, &s->study.most_node_hours, error))
        return cm_error_prefix(error, "--max-node-hours");
    int trials = (s->nodes.count + s->gpus.count) * s->repeats;
    return trials <= CM_MOST_TRIALS ||
           cm_error_set(error, "the study has %d jobs, more than the limit of 1,000", trials);
}

/* A slip in a file that only the jobs read would otherwise show after the wait in the queue. */
static bool check_files(const struct cm_run *run, struct cm_error *error)
{
    if (run->peaks)
        cm_peaks_check(run->peaks, error);
    return !cm_error_is_set(error);
}

static bool read_command_line(struct submission *s, int argc, char **argv, struct cm_error *error)
{
    struct cm_arguments *arguments = &s->arguments;
    struct cm_site *site = &s->study.site;
    cm_parse_arguments(&cm_submit_verb, argc, argv, arguments, error);
    int for_sbatch = arguments->word_count - arguments->words_before_dashes;
    arguments->word_count = arguments->words_before_dashes;
    cm_run_read_options(arguments, &s->run, error);
    s->dry_run = cm_option(arguments, "dry-run");
    const char *profile = cm_option(arguments, "profile");
    return !cm_error_is_set(error) && read_points(s, error) &&
           (!profile || cm_read_profile(site, profile, error)) &&
           cm_site_add_options(site, arguments->words + arguments->word_count, for_sbatch, false,
                               error) &&
           cm_request_load(&s->run.request, error) && check_files(&s->run, error);
}

/* The back end is always named, so that a job that finds no GPU does not measure its CPUs. */
static void pass_on_arguments(struct submission *s)
{
    struct cm_words *words = &s->study.arguments;
    for (int i = 0; i < s->run.request.setting_count; i++)
        cm_words_add(words, "%s", s->run.request.settings[i]);
    cm_words_add(words, "--backend=%s", cm_backend_names[s->study.backend]);
    for (const struct cm_option *option = run_options;
         option < run_options + CM_LENGTH(run_options); option++) {
        const char *value = cm_option(&s->arguments, option->name);
        if (value && strcmp(option->name, "backend") != 0)
            cm_words_add(words, "--%s%s%s", option->name, option->value ? "=" : "", value);
    }
}

static int by_size(const void *a, const void *b)
{
    const struct cm_trial *one = a, *other = b;
    int larger = cm_trial_ranks(one) - cm_trial_ranks(other);
    return larger ? larger : one->repeat - other->repeat;
}

static void add_point(struct submission *s, int nodes, int ranks_per_node)
{
    struct cm_study *study = &s->study;
    for (int i = 0; i < study->trial_count; i++)
        if (cm_trial_ranks(&study->trials[i]) == nodes * ranks_per_node)
            return;
    for (int repeat = 1; repeat <= s->repeats; repeat++) {
        struct cm_trial *trial = &study->trials[study->trial_count++];
        *trial = (struct cm_trial){"", nodes, ranks_per_node, repeat};
        snprintf(trial->name, sizeof trial->name, "n%dx%d-r%d", nodes, ranks_per_node, repeat);
    }
}

static bool list_trials(struct submission *s, struct cm_error *error)
{
    struct cm_study *study = &s->study;
    const struct cm_site *site = &study->site;
    const char *allocated = study->as_steps ? getenv("SLURM_JOB_NUM_NODES") : NULL;
    if (allocated && largest(&s->nodes) > strtol(allocated, NULL, 10))
        return cm_error_set(error,
                            "a point has %d nodes, and this allocation %.20s. To make jobs of the "
                            "points, submit from outside it",
                            largest(&s->nodes), allocated);
    if (largest(&s->gpus) > site->ranks_per_node)
        return cm_error_set(error, "--gpus: a node has %d, not %d; larger points are --nodes",
                            site->ranks_per_node, largest(&s->gpus));
    if (study->backend == CM_CUDA && site->gpus_per_node && !s->run.share_device &&
        site->ranks_per_node > site->gpus_per_node)
        return cm_error_set(
            error, "ntasks-per-node is %d, but a node has %d GPU%s: one for each rank",
            site->ranks_per_node, site->gpus_per_node, cm_plural(site->gpus_per_node));
    study->trials = cm_allocate(CM_MOST_TRIALS, sizeof *study->trials);
    for (int i = 0; i < s->gpus.count; i++)
        add_point(s, 1, (int)s->gpus.items[i]);
    for (int i = 0; i < s->nodes.count; i++)
        add_point(s, (int)s->nodes.items[i], site->ranks_per_node);
    qsort(study->trials, study->trial_count, sizeof *study->trials, by_size);
    return true;
}

/* With layout=all the cases follow from a point's size, so the study is known by what was asked. */
static char *digest_of_request(const struct cm_run *run)
{
    struct cm_plan asked = {0};
    cm_request_plan(&run->request, &asked, &(struct cm_error){0});
    uint64_t more = cm_hash(0, run->memory_bytes);
    for (int i = 0; i < asked.count; i++)
        more = cm_hash(more, asked.specs[i].given);
    char *cases = cm_plan_digest(&asked, 0, run->energy);
    char *digest = cm_format("%s-%016" PRIx64, cases, more);
    free(cases);
    free(asked.specs);
    return digest;
}

static bool plan_trial(struct submission *s, struct cm_trial *trial, struct cm_device_info info,
                       struct cm_error *error)
{
    struct cm_run *run = &s->run;
    if (info.backend == CM_CPU)
        info.memory_bytes /= trial->ranks_per_node;
    if (trial->repeat == 1) {
        run->plan.count = 0;
        if (!cm_run_plan(run, &info, cm_trial_ranks(trial), error) ||
            !cm_run_uses_memory(run, error) ||
            !cm_load_plugins_alone(&run->plan, &info, true, error))
            return false;
    }
    char *digest = cm_plan_digest(&run->plan, cm_trial_ranks(trial), run->energy);
    cm_copy_text(trial->digest, sizeof trial->digest, digest);
    free(digest);
    cm_estimate_trial(trial, &s->study, &run->plan, &info, run->energy);
    return true;
}

static bool plan_trials(struct submission *s, struct cm_error *error)
{
    struct cm_study *study = &s->study;
    struct cm_run *run = &s->run;
    struct cm_device_info info = cm_absent_gpu();
    if (study->backend == CM_CPU && !cm_describe_device(CM_CPU, &info, error))
        return false;
    bool any = false;
    for (struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        if (!plan_trial(s, trial, info, error))
            return any ? cm_error_prefix(error, "on %d ranks", cm_trial_ranks(trial)) : false;
        any |= trial->state == CM_TO_RUN;
        study->cases = run->plan.count > study->cases ? run->plan.count : study->cases;
    }
    study->has_layouts = run->has_layouts;
    study->digest =
        run->has_layouts ? digest_of_request(run) : cm_plan_digest(&run->plan, 0, run->energy);
    return any || cm_error_set(error, "no point would run a case: %s",
                               study->trials[study->trial_count - 1].detail.text);
}

/* A container sees only what is mounted, and its jobs do not start in this folder. */
static bool mount(struct cm_site *site, const char *what, const char *path, struct cm_error *error)
{
    if (*path != '/' || strpbrk(path, " ,:\\#$") || cm_has_control_character(path))
        return cm_error_set(error,
                            "in a container a %s needs a path that starts with /, and has no blank "
                            "or any of , : \\ # $, unlike %s",
                            what, path);
    cm_words_add(&site->mounts, "%s:%s:ro", path, path);
    return true;
}

static bool mount_files(struct cm_site *site, struct cm_error *error)
{
    const char *path;
    const struct cm_plugin_file *file;
    bool ok = true;
    for (int i = 0; ok && site->container && (path = cm_model_file(i)); i++)
        ok = mount(site, "model", path, error);
    for (int i = 0; ok && site->container && (file = cm_planned_plugin(i)); i++) {
        ok = mount(site, "plug-in", file->path, error);
        for (int j = 0; ok && j < file->headers.count; j++)
            ok = mount(site, "plug-in's header", file->headers.items[j], error);
    }
    return ok;
}

static void keep_edition(struct submission *s)
{
    char *copy = cm_format("%s/" CM_SUITE_COPY, cm_option(&s->arguments, "output"));
    cm_request_keep_edition(&s->run.request, cm_read_text(copy, &(struct cm_error){0}));
    free(copy);
}

static bool plan(struct submission *s, struct cm_error *error)
{
    keep_edition(s);
    struct cm_study *study = &s->study;
    const char *job = getenv("SLURM_JOB_ID");
    study->as_steps = job && *job;
    study->subject = s->run.request.name;
    study->suite_text = s->run.request.suite_text;
    study->label = s->run.label;
    study->command = cm_quote_words(s->run.argc, s->run.argv);
    if (!cm_study_settle_nodes(study, s->run.backend, s->nodes.count ? 0 : largest(&s->gpus),
                               s->dry_run, error) ||
        !cm_study_settle_time(study, s->dry_run, error))
        return false;
    pass_on_arguments(s);
    return list_trials(s, error) && plan_trials(s, error) && mount_files(&study->site, error);
}

/* The queue comes first: a job that has left it has left its results. */
static bool survey(struct submission *s, struct cm_error *error)
{
    struct cm_study *study = &s->study;
    if (!cm_study_locate(study, cm_option(&s->arguments, "output"), error) ||
        !cm_study_open(study, error) ||
        ((!s->dry_run || cm_study_was_submitted(study)) && !cm_study_read_queue(study, error)))
        return false;
    for (int i = 0; i < study->trial_count; i++)
        cm_study_read_trial(study, &study->trials[i]);
    return true;
}

static int start(struct submission *s, struct cm_error *error)
{
    struct cm_study *study = &s->study;
    const struct cm_trial *gate = cm_study_gate(study);
    if (gate && gate->state == CM_FAILED_FOR_GOOD) {
        cm_error_set(error,
                     "the smallest point failed, so nothing is started. Remove %s/%s.h5 to run it "
                     "again, or leave that point out",
                     study->folder, gate->name);
        return CM_EXIT_INCOMPLETE;
    }
    if (!cm_study_write_scripts(study, error))
        return CM_EXIT_USAGE;
    if (!s->dry_run)
        return study->as_steps ? cm_study_run_steps(study, error) : cm_study_submit(study, error);
    printf("the scripts are in %s; nothing was started\n", study->folder);
    return CM_EXIT_OK;
}

/* A point that has failed for good shows in the status, whenever it ran. */
static int worst_status(const struct cm_study *study, int status)
{
    for (int i = 0; i < study->trial_count && status != CM_EXIT_USAGE; i++) {
        if (study->trials[i].wrong)
            return CM_EXIT_WRONG;
        if (study->trials[i].state == CM_FAILED_FOR_GOOD)
            status = CM_EXIT_INCOMPLETE;
    }
    return status;
}

static int submit(const struct cm_registry *registry, int argc, char **argv)
{
    if (cm_launcher_rank() != 0)
        return CM_EXIT_OK;
    struct cm_error error = {0};
    struct submission s = {
        .run = cm_run_new(registry, argc, argv), .study = {cm_site_new()}, .repeats = 1};
    int status = CM_EXIT_USAGE;
    if (read_command_line(&s, argc, argv, &error) && plan(&s, &error) && survey(&s, &error) &&
        cm_study_account(&s.study, &error))
        status = worst_status(&s.study, start(&s, &error));
    if (cm_error_is_set(&error))
        cm_say("%s", cm_printable(error.text));
    cm_study_close(&s.study);
    cm_run_free(&s.run);
    free(s.nodes.items);
    free(s.gpus.items);
    free(s.arguments.words);
    return status;
}

const struct cm_verb cm_submit_verb = {
    "submit", "WORKLOAD|SUITE [key=value ...] --nodes LIST -o DIR [options] [-- ...]",
    "Submits a scaling study to Slurm: a job for each point, and one for the report.\n"
    "Inside an allocation the points run as steps. Run again, it starts only what is missing.\n"
    "scale=weak makes it a study of weak scaling. What follows -- goes to sbatch.",
    options, submit};
