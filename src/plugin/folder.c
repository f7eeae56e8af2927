#include "config.h"

#include "src/plugin/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *cm_make_temporary_folder(struct cm_error *error)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *name = cm_format("%s/clustermark-XXXXXX", parent);
    char *folder = mkdtemp(name) ? realpath(name, NULL) : NULL;
    if (!folder)
        cm_error_set(error, "cannot make a folder in %s: %s. Name another in TMPDIR", parent,
                     strerror(errno));
    free(name);
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void cm_remove_folder(const char *path)
{
    enum { OPEN_FOLDERS = 16 };
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
