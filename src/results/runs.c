#include "config.h"

#include "src/results/runs.h"

#include "src/results/parts.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_PERIOD) == 0;
}

static bool is_results_name(const char *name)
{
    return matches("*.h5", name) || matches("*.hdf5", name);
}

static void add_entry(struct cm_words *runs, const char *folder, const char *name)
{
    char *path = cm_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    bool wanted = is_results_name(name);
    if (matches("*" CM_PARTS_SUFFIX, name) && cm_parts_hold_run(path)) {
        path[strlen(path) - strlen(CM_PARTS_SUFFIX)] = '\0';
        /* A file of that name leads to the parts, and has been added. */
        wanted = !is_results_name(strrchr(path, '/') + 1) || !cm_path_exists(path);
    }
    if (wanted)
        cm_words_add(runs, "%s", path);
    free(path);
}

bool cm_add_runs(struct cm_words *runs, const char *path, struct cm_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || cm_parts_hold_run(path)) {
        cm_words_add(runs, "%s", path);
        return true;
    }
    struct dirent **entries;
    int before = runs->count, count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        add_entry(runs, path, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return runs->count > before ||
           cm_error_set(error, "%s is a folder with no results files (*.h5) in it", path);
}
