/* A study inside an allocation: the same scripts, one after another, so that none disturbs another.
 */
#include "config.h"

#include "src/study/study.h"

#include "src/study/command.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t stop_asked;

static void ask_to_stop(int unused)
{
    (void)unused;
    stop_asked = 1;
}

static void prepare(const struct cm_study *study)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1};
    for (int i = 0; i < CM_LENGTH(signals); i++) {
        struct sigaction before;
        sigaction(signals[i], NULL, &before);
        if (signals[i] != SIGHUP || before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(signals[i], &(struct sigaction){.sa_handler = ask_to_stop}, NULL);
    }
    setenv("CLUSTERMARK_STEP", "1", 1);
    /* A shell from `srun --pty` is a step, and holds what the next one would wait for. */
    if (getenv("SLURM_STEP_ID"))
        setenv("SLURM_OVERLAP", "1", 1);
    /* srun would take the allocation's shape for the step's. */
    static const char *const shape[] = {"SLURM_GPUS",          "SLURM_GPUS_PER_NODE",
                                        "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET",
                                        "SLURM_GPU_BIND",      "SLURM_NTASKS_PER_GPU",
                                        "SLURM_TRES_BIND",     "SLURM_TRES_PER_TASK",
                                        "SLURM_CPUS_PER_TASK", "SLURM_DISTRIBUTION"};
    for (int i = 0; i < CM_LENGTH(shape) && cm_site_uses_srun(&study->site); i++)
        unsetenv(shape[i]);
    cm_unset_all("SLURM_CPU_BIND");
}

/* In a process group of its own, so that a Ctrl-C reaches the ranks only as a request to stop. */
static pid_t start(const struct cm_study *study, const char *name, struct cm_error *error)
{
    char *script = cm_study_path(study, name, "sbatch"), *log = cm_study_path(study, name, "log");
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_APPEND,
                                     0666);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child;
    int cause = posix_spawn(&child, "/bin/bash", &files, &attributes,
                            (char *[]){"bash", script, NULL}, environ);
    if (cause)
        cm_error_set(error, "cannot run %s with its log: %s", script, strerror(cause));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(script);
    free(log);
    return cause ? -1 : child;
}

/* Whether the script ended well. It is asked to stop at the limit, or with us if it `obeys`. */
static bool run_script(const struct cm_study *study, const char *name, double limit_s, bool obeys,
                       struct cm_error *error)
{
    pid_t child = start(study, name, error), ended = 0;
    int status = -1;
    double deadline_s = cm_now() + limit_s;
    for (bool told = false; child > 0 && (ended = waitpid(child, &status, WNOHANG)) == 0;) {
        if (!told && obeys && (stop_asked || cm_now() > deadline_s))
            told = kill(child, SIGUSR1) == 0;
        usleep(50000);
    }
    return ended > 0 && status == 0;
}

static bool run_trial(struct cm_study *study, struct cm_trial *trial, struct cm_error *error)
{
    /* The allocation is paid for already, so only a limit that was asked for is kept. */
    bool limited = study->most_node_hours > 0 || study->site.minutes > 0;
    double limit_s = limited ? 60.0 * trial->minutes - cm_notice_s(trial->minutes) : INFINITY;
    cm_copy_text(trial->job, sizeof trial->job, getenv("SLURM_JOB_ID"));
    cm_say("running %s", trial->name);
    bool ok = cm_study_write_manifest(study, error) &&
              run_script(study, trial->name, limit_s, true, error);
    cm_study_read_trial(study, trial);
    ok = ok && trial->state == CM_PASSED;
    if (!ok)
        cm_say("%s did not pass%s%s; see %s/%s.log", trial->name,
               cm_error_is_set(&trial->detail) ? ": " : "", trial->detail.text, study->folder,
               trial->name);
    return ok;
}

int cm_study_run_steps(struct cm_study *study, struct cm_error *error)
{
    struct cm_trial *gate = cm_study_gate(study);
    if (gate && gate->state == CM_IN_QUEUE) {
        cm_error_set(error, "the smallest point has not passed yet: %s is in the queue as job %s",
                     gate->name, gate->job);
        return CM_EXIT_INCOMPLETE;
    }
    prepare(study);
    bool open = !gate || (gate->state == CM_TO_RUN && run_trial(study, gate, error)), all = open;
    for (struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        if (trial->state != CM_TO_RUN || trial == gate)
            continue;
        trial->held_for = open ? NULL : gate;
        all =
            open && !stop_asked && !cm_error_is_set(error) && run_trial(study, trial, error) && all;
    }
    if (!all)
        cm_say("the study %s; submit again to go on",
               stop_asked ? "was stopped"
               : open     ? "has points that did not pass"
                          : "ends here, since its smallest point did not pass");

    if (cm_study_write_manifest(study, error) &&
        run_script(study, CM_REPORT_NAME, INFINITY, false, error))
        cm_say("the report is in %s/" CM_REPORT_NAME ".html", study->folder);
    else
        cm_error_set(error, "the report failed; see %s/" CM_REPORT_NAME ".log", study->folder);
    return all && !cm_error_is_set(error) ? CM_EXIT_OK : CM_EXIT_INCOMPLETE;
}
