#include "config.h"

#include "src/study/command.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Closes the file. */
static char *read_back(int file)
{
    off_t size = lseek(file, 0, SEEK_END);
    char *text = cm_allocate(size > 0 ? size + 1 : 1, 1);
    if (size > 0 && pread(file, text, size, 0) != size)
        *text = '\0';
    close(file);
    return text;
}

/* Gives errno. */
static int run(const char *const *words, int out, int err, int *status)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, err, STDERR_FILENO);
    pid_t child;
    int cause = posix_spawnp(&child, words[0], &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    while (cause == 0 && waitpid(child, status, 0) < 0)
        cause = errno == EINTR ? 0 : errno;
    return cause;
}

char *cm_ask(const char *const *words, struct cm_error *error)
{
    int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC), status = 0;
    int cause = out < 0 || err < 0 ? errno : run(words, out, err, &status);
    char *answer = read_back(out), *complaint = read_back(err);
    if (cause) {
        cm_error_set(error, "cannot run %s: %s", words[0], strerror(cause));
    } else if (status) {
        struct cm_words lines = {0};
        cm_words_split(&lines, complaint, "\r\n");
        char *joined = cm_words_join(&lines, "; ");
        cm_error_set(error, "%s failed%s%s", words[0], *joined ? ": " : "", joined);
        free(joined);
        cm_words_free(&lines);
    }
    free(complaint);
    if (!cause && !status)
        return answer;
    free(answer);
    return NULL;
}

void cm_unset_all(const char *start)
{
    struct cm_words names = {0};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, start, strlen(start)) == 0)
            cm_words_add(&names, "%.*s", (int)strcspn(*entry, "="), *entry);
    for (int i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
    cm_words_free(&names);
}
