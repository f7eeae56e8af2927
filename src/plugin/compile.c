#include "config.h"

#include "src/plugin/compile.h"

#include "src/plugin/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives errno. Standard output is for results, so the compiler does not get it. */
static int run(char *const *words, int *status)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int cause = posix_spawnp(&child, words[0], &files, NULL, words, environ);
    posix_spawn_file_actions_destroy(&files);
    while (cause == 0 && waitpid(child, status, 0) < 0)
        cause = errno == EINTR ? 0 : errno;
    return cause;
}

static bool compile(const struct cm_plugin_file *file, int capability, const char *output,
                    struct cm_error *error)
{
    struct cm_words words = cm_plugin_command(file, 0, capability, output);
    int status = 0, cause = run(words.items, &status);
    char *command = cm_quote_words(words.count, words.items);
    if (cause)
        cm_error_set(error, "cannot compile %s: cannot run %s: %s. Name the compiler in %s",
                     file->path, words.items[0], strerror(cause),
                     file->backend == CM_CUDA ? "NVCC" : "CC");
    else if (status)
        cm_error_set(error, "%s did not compile with: %s", file->path, command);
    free(command);
    cm_words_free(&words);
    return !cause && !status;
}

/* Or the results would carry the digest of another text than was measured. */
static bool is_unchanged(const struct cm_plugin_file *file, struct cm_error *error)
{
    struct cm_plugin_file now;
    bool same = cm_plugin_read(file->path, &now, error) && now.digest == file->digest;
    cm_plugin_file_free(&now);
    return same || cm_error_set(error, "%s changed while it was being compiled", file->path);
}

struct cm_library_image cm_plugin_read_image(const struct cm_plugin_file *file, const char *path,
                                             struct cm_error *error)
{
    struct cm_library_image image = {0};
    struct stat status;
    FILE *library = fopen(path, "re");
    if (library && fstat(fileno(library), &status) == 0) {
        image = (struct cm_library_image){cm_allocate(status.st_size, 1), status.st_size};
        if (image.size == 0 || fread(image.bytes, 1, image.size, library) != image.size) {
            free(image.bytes);
            image = (struct cm_library_image){0};
        }
    }
    if (library)
        fclose(library);
    if (!image.bytes)
        cm_error_set(error, "the compiler made no library of %s", file->path);
    return image;
}

struct cm_library_image cm_plugin_compile(const struct cm_plugin_file *file, int capability,
                                          struct cm_error *error)
{
    struct cm_library_image image = {0};
    char *folder = cm_make_temporary_folder(error);
    if (!folder) {
        cm_error_prefix(error, "cannot compile %s", file->path);
        return image;
    }
    char *output = cm_format("%s/plugin.so", folder);
    if (compile(file, capability, output, error) && is_unchanged(file, error))
        image = cm_plugin_read_image(file, output, error);
    cm_remove_folder(folder);
    free(output);
    free(folder);
    return image;
}

/* The descriptor stays open: the loader knows a library by its path, which must not come again. */
void *cm_plugin_open_image(const struct cm_plugin_file *file, struct cm_library_image image,
                           struct cm_error *error)
{
    if (!image.bytes)
        return NULL;
    void *handle = NULL;
    int memory = memfd_create("clustermark-plugin", MFD_CLOEXEC);
    if (memory < 0 || write(memory, image.bytes, image.size) != (ssize_t)image.size) {
        cm_error_set(error, "cannot load %s: %s", file->path, strerror(errno));
    } else {
        char *path = cm_format("/proc/self/fd/%d", memory);
        handle = cm_plugin_open(file, path, error);
        free(path);
    }
    free(image.bytes);
    return handle;
}
