/* Finding workloads and suites by name. */
#include "config.h"

#include "src/plan/request.h"

#include "src/support/yaml_tree.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define SUITE_FOLDER "jobs/suites"

const struct cm_workload *cm_find_workload(const struct cm_registry *registry, const char *name)
{
    for (const struct cm_workload *const *workload = registry->workloads; *workload; workload++)
        if (strcasecmp((*workload)->name, name) == 0)
            return *workload;
    return NULL;
}

char **cm_installed_suites(void)
{
    return cm_installed_names(SUITE_FOLDER);
}

const char **cm_workload_names(const struct cm_registry *registry, char *const *more)
{
    int workloads = 0, others = 0;
    while (registry->workloads[workloads])
        workloads++;
    while (more[others])
        others++;
    const char **names = cm_allocate(workloads + others + 1, sizeof *names);
    for (int i = 0; i < workloads + others; i++)
        names[i] = i < workloads ? registry->workloads[i]->name : more[i - workloads];
    return names;
}

/* A new workload or suite may have taken the name of a user's file. */
static void warn_if_hiding(const char *name)
{
    struct cm_yaml yaml;
    if (!cm_is_regular_file(name) || !cm_yaml_read(&yaml, name, &(struct cm_error){0}))
        return;
    if (cm_yaml_find(&yaml, cm_yaml_root(&yaml), "cases"))
        cm_say("warning: this is the built-in %s; for the suite in this folder, write ./%s", name,
               name);
    cm_yaml_close(&yaml);
}

bool cm_request_load(struct cm_request *request, struct cm_error *error)
{
    if (cm_find_workload(request->registry, request->name)) {
        warn_if_hiding(request->name);
        return true;
    }
    char **suites = cm_installed_suites();
    const char **names = cm_workload_names(request->registry, suites);
    int installed = cm_find_name(request->name, (const char *const *)suites);
    if (installed >= 0) {
        warn_if_hiding(request->name);
        request->suite_path = cm_installed_path(SUITE_FOLDER, suites[installed]);
    } else if (strpbrk(request->name, "/.") || access(request->name, F_OK) == 0) {
        request->suite_path = cm_format("%s", request->name);
    } else {
        cm_unknown_name(error, "workload or suite", request->name, names);
    }
    free(names);
    cm_free_names(suites);
    if (request->suite_path)
        request->suite_text = cm_read_text(request->suite_path, error);
    return request->suite_text;
}

void cm_request_keep_edition(struct cm_request *request, char *stored)
{
    char *now = request->suite_text;
    size_t length = stored ? strlen(stored) : 0;
    bool installed = now && strcmp(request->suite_path, request->name) != 0;
    bool grown = installed && length && strncmp(now, stored, length) == 0 && now[length];
    if (grown) {
        cm_say("%s has gained cases since this began, and goes on without them", request->name);
        request->suite_text = stored;
    }
    free(grown ? now : stored);
}
