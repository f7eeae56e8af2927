/*
 * The verdict of a job that a hang or an error ends. The dying rank's main thread may be anywhere,
 * in HDF5 too, so a process of its own reads the parts: `check --from`, as a user would run it.
 */
#include "config.h"

#include "src/check/check.h"

#include "src/cluster/ending.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 16 };

/* Not the run, which is the main thread's. The texts are the command line's. */
static struct {
    const char *program, *format, *criteria, *junit;
} asked;

/* Under a launcher only the first rank answers --from, and the first of a name counts. */
static char **as_first_rank(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **settings = cm_allocate(count + 2, sizeof *settings);
    settings[0] = "OMPI_COMM_WORLD_RANK=0";
    memcpy(settings + 1, environ, count * sizeof *settings);
    return settings;
}

static int judge_parts(const char *folder)
{
    const char *words[MOST_WORDS] = {asked.program, "check", "--from", folder};
    const char *const options[][2] = {
        {"--format", asked.format}, {"--criteria", asked.criteria}, {"--junit", asked.junit}};
    for (int i = 0, count = 4; i < CM_LENGTH(options); i++) {
        if (options[i][1]) {
            words[count++] = options[i][0];
            words[count++] = options[i][1];
        }
    }
    pid_t child;
    char **settings = as_first_rank();
    int status = 0,
        failure = posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char **)words, settings);
    free(settings);
    while (!failure && waitpid(child, &status, 0) < 0)
        failure = errno == EINTR ? 0 : errno;
    if (failure)
        cm_say("INCOMPLETE; for what is known, run: clustermark check --from %s", folder);
    return !failure && WIFEXITED(status) ? WEXITSTATUS(status) : CM_EXIT_INCOMPLETE;
}

void cm_check_set_epilogue(const struct cm_run *run)
{
    if (run) {
        const struct cm_check *check = run->context;
        asked.program = run->argv[0];
        asked.format = cm_format_names[run->format];
        asked.criteria = check->criteria_name;
        asked.junit = check->junit;
    }
    cm_ending_set_epilogue(run ? judge_parts : NULL);
}
