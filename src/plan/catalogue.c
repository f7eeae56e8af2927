/* Finding workloads and suites by name. */
#include "config.h"

#include "src/plan/request.h"

#include "src/support/files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define SUITE_FOLDER "jobs/suites"
#define SUITE_SUFFIX ".yaml"

const struct cm_workload *cm_find_workload(const struct cm_registry *registry, const char *name)
{
    for (const struct cm_workload *const *workload = registry->workloads; *workload; workload++)
        if (strcasecmp((*workload)->name, name) == 0)
            return *workload;
    return NULL;
}

static int is_suite(const struct dirent *entry)
{
    return fnmatch("*" SUITE_SUFFIX, entry->d_name, FNM_PERIOD) == 0;
}

char **cm_installed_suites(void)
{
    char *folder = cm_data_path(SUITE_FOLDER);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_suite, alphasort);
    char **names = cm_allocate(count < 0 ? 1 : count + 1, sizeof *names);
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        names[i] = cm_format("%.*s", (int)(strlen(file) - strlen(SUITE_SUFFIX)), file);
        free(entries[i]);
    }
    free(entries);
    free(folder);
    return names;
}

void cm_free_names(char **names)
{
    for (char **name = names; *name; name++)
        free(*name);
    free(names);
}

static void refuse_name(const struct cm_request *request, char **suites, struct cm_error *error)
{
    int workloads = 0, count = 0;
    while (request->registry->workloads[workloads])
        workloads++;
    while (suites[count])
        count++;
    const char **names = cm_allocate(workloads + count + 1, sizeof *names);
    for (int i = 0; i < workloads + count; i++)
        names[i] = i < workloads ? request->registry->workloads[i]->name : suites[i - workloads];
    cm_unknown_name(error, "workload or suite", request->name, names);
    free(names);
}

bool cm_request_load(struct cm_request *request, struct cm_error *error)
{
    if (cm_find_workload(request->registry, request->name))
        return true;
    char **suites = cm_installed_suites();
    int installed = cm_find_name(request->name, (const char *const *)suites);
    if (installed >= 0) {
        char *relative = cm_format(SUITE_FOLDER "/%s" SUITE_SUFFIX, suites[installed]);
        request->suite_path = cm_data_path(relative);
        free(relative);
    } else if (strpbrk(request->name, "/.") || access(request->name, F_OK) == 0) {
        request->suite_path = cm_format("%s", request->name);
    } else {
        refuse_name(request, suites, error);
    }
    cm_free_names(suites);
    if (request->suite_path)
        request->suite_text = cm_read_text(request->suite_path, error);
    return request->suite_text;
}
