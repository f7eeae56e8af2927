/* A study as jobs. They are found by name, so one that was submitted by hand counts too. */
#include "config.h"

#include "src/study/study.h"

#include "src/study/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void note_job(struct cm_study *study, const char *job, const char *state, const char *name)
{
    if (strcmp(name, CM_REPORT_NAME) == 0)
        cm_copy_text(study->report_job, sizeof study->report_job, job);
    for (struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        if (strcmp(name, trial->name) == 0 && trial->state == CM_TO_RUN) {
            trial->state = CM_IN_QUEUE;
            cm_copy_text(trial->job, sizeof trial->job, job);
            cm_error_set(&trial->detail, "job %s, %s", job, state);
        }
    }
}

bool cm_study_read_queue(struct cm_study *study, struct cm_error *error)
{
    char *suffix = cm_job_name(study, "");
    struct cm_words names = {0};
    cm_words_add(&names, "--name=" CM_REPORT_NAME "%s", suffix);
    for (int i = 0; i < study->trial_count; i++)
        cm_words_add(&names, "%s%s", study->trials[i].name, suffix);
    char *filter = cm_words_join(&names, ",");
    cm_unset_all("SQUEUE_");
    char *answer =
        cm_ask((const char *[]){"squeue", "--all", "--noheader", "--format=%i %T %j", filter, NULL},
               error);
    for (char *rest = answer, *line; (line = strsep(&rest, "\n"));) {
        const char *job = strsep(&line, " "), *state = strsep(&line, " ");
        char *end = line ? strstr(line, suffix) : NULL;
        if (end) {
            *end = '\0';
            note_job(study, job, state, line);
        }
    }
    cm_words_free(&names);
    free(suffix);
    free(filter);
    free(answer);
    return !cm_error_is_set(error) || cm_error_prefix(error, "cannot tell what is queued");
}

struct cm_trial *cm_study_gate(const struct cm_study *study)
{
    struct cm_trial *gate = NULL;
    for (struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        if (gate && cm_trial_ranks(trial) > cm_trial_ranks(gate))
            break;
        if (trial->state == CM_PASSED)
            return NULL;
        if (trial->state != CM_LEFT_OUT && (!gate || trial->state > gate->state))
            gate = trial;
    }
    return gate;
}

static int count_trials(const struct cm_study *study, enum cm_trial_state state)
{
    int count = 0;
    for (int i = 0; i < study->trial_count; i++)
        count += study->trials[i].state == state;
    return count;
}

/* 0 for a file that is not there. */
static time_t written_at(const struct cm_study *study, const char *name, const char *suffix)
{
    char *path = cm_study_path(study, name, suffix);
    struct stat file;
    time_t when = stat(path, &file) == 0 ? file.st_mtime : 0;
    free(path);
    return when;
}

bool cm_study_needs_report(const struct cm_study *study)
{
    time_t page = written_at(study, CM_REPORT_NAME, "html");
    bool stale = count_trials(study, CM_IN_QUEUE) || !page;
    for (int i = 0; i < study->trial_count && !stale; i++)
        stale = written_at(study, study->trials[i].name, "h5") > page;
    return count_trials(study, CM_TO_RUN) || (stale && !*study->report_job);
}

/* Gives what sbatch printed, to free; or NULL. */
static char *sbatch(const struct cm_study *study, const char *name, const char *mode,
                    const char *dependency, struct cm_error *error)
{
    struct cm_words words = {0};
    cm_words_add(&words, "sbatch");
    cm_words_add(&words, "%s", mode);
    if (dependency) {
        cm_words_add(&words, "%s", dependency);
        cm_words_add(&words, "--kill-on-invalid-dep=yes");
    }
    /* A variable that the points rely on, such as SBATCH_PARTITION, would override the script. */
    const char *option;
    json_t *value, *own = strcmp(name, CM_REPORT_NAME) == 0 ? study->site.report_options : NULL;
    json_object_foreach (own, option, value)
        cm_words_add(&words, "--%s%s%s", option, json_is_string(value) ? "=" : "",
                     json_is_string(value) ? json_string_value(value) : "");
    cm_words_add(&words, "%s/%s.sbatch", study->folder, name);
    char *answer = cm_ask((const char *const *)words.items, error);
    cm_words_free(&words);
    return answer;
}

/* A job too large for its partition would otherwise wait for ever, and the report with it. */
static bool would_run(const struct cm_study *study, const char *name, struct cm_error *error)
{
    free(sbatch(study, name, "--test-only", NULL, error));
    return !cm_error_is_set(error) ||
           cm_error_prefix(error, "nothing was submitted, since Slurm would not run %s.sbatch%s",
                           name,
                           strcmp(name, CM_REPORT_NAME) == 0
                               ? " (it asks for no GPU; see report_sbatch in the profile)"
                               : "");
}

static bool all_would_run(const struct cm_study *study, struct cm_error *error)
{
    for (int i = 0, tried = 0; i < study->trial_count; i++) {
        const struct cm_trial *trial = &study->trials[i];
        if (trial->state != CM_TO_RUN || cm_trial_ranks(trial) == tried)
            continue;
        if (!would_run(study, trial->name, error))
            return false;
        tried = cm_trial_ranks(trial);
    }
    return would_run(study, CM_REPORT_NAME, error);
}

static bool submit_script(const struct cm_study *study, const char *name, const char *dependency,
                          char job[static 24], struct cm_error *error)
{
    char *answer = sbatch(study, name, "--parsable", dependency, error);
    if (answer) {
        /* A site's wrapper may print something first. */
        const char *text = cm_trim(answer), *last = strrchr(text, '\n');
        last = last ? last + 1 : text;
        snprintf(job, 24, "%.*s", (int)strspn(last, "0123456789"), last);
        if (!*job)
            cm_error_set(error, "sbatch answered '%.100s', not a job's number", last);
    }
    free(answer);
    return !cm_error_is_set(error) || cm_error_prefix(error, "cannot submit %s", name);
}

static bool submit_trial(struct cm_study *study, struct cm_trial *trial,
                         const struct cm_trial *gate, struct cm_error *error)
{
    char *dependency = gate ? cm_format("--dependency=afterok:%s", gate->job) : NULL;
    bool ok = submit_script(study, trial->name, dependency, trial->job, error);
    free(dependency);
    if (!ok)
        return false;
    trial->state = CM_IN_QUEUE;
    trial->held_for = gate;
    printf("submitted %s as job %s%s%s%s\n", trial->name, trial->job, gate ? ", held until " : "",
           gate ? gate->name : "", gate ? " has passed" : "");
    fflush(stdout);
    return true;
}

/* After an earlier report too, so that the later one stays. */
static bool submit_report(struct cm_study *study, struct cm_error *error)
{
    struct cm_words jobs = {0};
    cm_words_add(&jobs, "--dependency=afterany");
    if (*study->report_job)
        cm_words_add(&jobs, "%s", study->report_job);
    for (int i = 0; i < study->trial_count; i++)
        if (study->trials[i].state == CM_IN_QUEUE)
            cm_words_add(&jobs, "%s", study->trials[i].job);
    char *dependency = jobs.count > 1 ? cm_words_join(&jobs, ":") : NULL;
    bool ok = submit_script(study, CM_REPORT_NAME, dependency, study->report_job, error);
    if (ok)
        printf("submitted the report as job %s; it will be %s/" CM_REPORT_NAME ".html\n",
               study->report_job, study->folder);
    free(dependency);
    cm_words_free(&jobs);
    return ok;
}

int cm_study_submit(struct cm_study *study, struct cm_error *error)
{
    if (!cm_study_needs_report(study)) {
        puts("nothing is missing");
        return CM_EXIT_OK;
    }
    cm_site_clear_environment(&study->site);
    if (!all_would_run(study, error))
        return CM_EXIT_USAGE;

    struct cm_trial *gate = cm_study_gate(study);
    bool ok = !gate || gate->state != CM_TO_RUN || submit_trial(study, gate, NULL, error);
    for (int i = 0; ok && i < study->trial_count; i++)
        if (study->trials[i].state == CM_TO_RUN)
            ok = submit_trial(study, &study->trials[i], gate, error);
    cm_study_write_manifest(study, error);
    /* Those that did get in have their report. */
    struct cm_error later = {0};
    if ((ok || count_trials(study, CM_IN_QUEUE)) && !submit_report(study, &later))
        cm_error_set(error, "%s", later.text);
    if (cm_error_is_set(error))
        cm_error_prefix(error, "the study is only partly submitted; submit again for the rest");
    return cm_error_is_set(error) ? CM_EXIT_INCOMPLETE : CM_EXIT_OK;
}
