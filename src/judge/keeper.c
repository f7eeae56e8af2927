/* The rank's side: starting its keeper, and listening to it. */
#include "config.h"

#include "src/judge/keeper.h"

#include "src/cluster/watch.h"
#include "src/judge/child.h"
#include "src/judge/outcome.h"
#include "src/plugin/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A job that was told to stop has 2 s in all. */
#define PARTING_S 0.5

/* With these, a candidate that called MPI_Init or srun would act as part of our job. */
static bool is_the_launchers(const char *variable)
{
    static const char *const patterns[] = {
        "OMPI_*",  "OPAL_*", "ORTE_*",  "PRTE_*", "PMIX_*",     "PMI_*",  "SLURM*", "SRUN_*",
        "HYDRA_*", "HYDI_*", "I_MPI_*", "MPIR_*", "MPI_LOCAL*", "PALS_*", "ALPS_*", "TMPDIR=*"};
    for (int i = 0; i < CM_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], variable, 0) == 0)
            return true;
    return false;
}

/* The caller frees the array, and its first item. */
static char **clean_environment(const char *folder)
{
    int count = 0, kept = 1;
    while (environ[count])
        count++;
    char **variables = cm_allocate(count + 2, sizeof *variables);
    variables[0] = cm_format("TMPDIR=%s", folder);
    for (int i = 0; i < count; i++)
        if (!is_the_launchers(environ[i]))
            variables[kept++] = environ[i];
    return variables;
}

static void hand_over_only(posix_spawn_file_actions_t *actions, int socket)
{
    posix_spawn_file_actions_adddup2(actions, socket, CM_KEEPER_SOCKET);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    int count, *others = cm_open_descriptors(CM_KEEPER_SOCKET + 1, &count);
    for (int i = 0; i < count; i++)
        posix_spawn_file_actions_addclose(actions, others[i]);
    free(others);
}

/*
 * Gives errno. A fork would copy memory that a network card has pinned. In a group of its own the
 * keeper outlives a kill of the rank's, and so can clean up. A new session would escape `nice`.
 */
static int spawn(struct cm_keeper *keeper, int socket)
{
    char **words = cm_allocate(keeper->setting_count + 4, sizeof *words);
    memcpy(words, (char *[]){"clustermark", "judge", CM_KEEPER_FLAG}, 3 * sizeof *words);
    for (int i = 0; i < keeper->setting_count; i++)
        words[3 + i] = keeper->settings[i];
    char **variables = clean_environment(keeper->folder);
    sigset_t blocked = cm_keeper_signals();
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    hand_over_only(&actions, socket);
    int code = posix_spawn(&keeper->pid, "/proc/self/exe", &actions, &attributes, words, variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(variables[0]);
    free(variables);
    free(words);
    return code;
}

static bool start(struct cm_keeper *keeper, struct cm_error *error)
{
    int ends[2];
    if (!(keeper->folder = cm_make_temporary_folder(error)))
        return false;
    int code = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? 0 : errno;
    if (code == 0) {
        code = spawn(keeper, ends[1]);
        close(ends[1]);
        keeper->answers = (struct cm_line_reader){ends[0]};
        send(ends[0], &keeper->terms, sizeof keeper->terms, MSG_NOSIGNAL);
        if (code)
            cm_lines_close(&keeper->answers);
    }
    keeper->pid = code ? 0 : keeper->pid;
    return !code || cm_error_set(error, "cannot start a process: %s", strerror(code));
}

void cm_keeper_close(struct cm_keeper *keeper)
{
    if (keeper->pid) {
        cm_lines_close(&keeper->answers);
        for (double end_s = cm_now() + PARTING_S;
             waitpid(keeper->pid, NULL, WNOHANG) == 0 && cm_now() < end_s;)
            cm_sleep_until(cm_now() + 0.002);
    }
    if (keeper->folder)
        cm_remove_folder(keeper->folder);
    free(keeper->folder);
    keeper->folder = NULL;
    keeper->pid = 0;
}

bool cm_keeper_order(struct cm_keeper *keeper, const json_t *order, struct cm_error *error)
{
    keeper->acknowledged = false;
    if (keeper->pid && cm_send_line(keeper->answers.descriptor, order))
        return true;
    cm_keeper_close(keeper);
    if (!start(keeper, error))
        return false;
    cm_send_line(keeper->answers.descriptor, order);
    return true;
}

json_t *cm_keeper_wait(struct cm_keeper *keeper, double seconds)
{
    struct cm_line_reader *answers = &keeper->answers;
    if (poll(&(struct pollfd){answers->descriptor, POLLIN}, 1, (int)(1000 * seconds)) <= 0)
        return NULL;
    cm_lines_fill(answers);
    for (const char *line; (line = cm_lines_next(answers));) {
        keeper->acknowledged = true;
        cm_watch_progress();
        json_t *outcome = *line ? json_loads(line, 0, NULL) : NULL;
        if (outcome)
            return outcome;
    }
    if (!answers->ended)
        return NULL;
    cm_keeper_close(keeper);
    return keeper->acknowledged ? cm_failure("", "the process that watched over it was killed")
                                : cm_unfit_rank("the process for its candidates did not start");
}
