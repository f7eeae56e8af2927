#include "config.h"

#include "src/judge/roster.h"

#include "src/cluster/watch.h"
#include "src/judge/outcome.h"
#include "src/plan/request.h"
#include "src/support/files.h"
#include "src/support/lines.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool cm_is_setting(const char *word)
{
    return word[strcspn(word, "=/")] == '=' &&
           (!cm_is_plugin_path(word) || strncasecmp(word, "impl=", strlen("impl=")) == 0);
}

void cm_write_digest(const struct cm_plugin_file *file, char digest[17])
{
    snprintf(digest, 17, "%016" PRIx64, file->digest);
}

struct listing {
    struct cm_roster *roster;
    json_t *places, *names; /* of its files; the second with their counts */
};

/* The same however the way to its folder is spelt. To free. */
static char *place_of(const char *path)
{
    const char *name = basename(path);
    char *way = cm_format("%.*s.", (int)(name - path), path), *folder = realpath(way, NULL);
    char *place = cm_format("%s/%s", folder ? folder : way, name);
    free(folder);
    free(way);
    return place;
}

/* False if it is there already. */
static bool add_place(struct listing *listing, const char *path)
{
    char *place = place_of(path);
    bool fresh = !json_object_get(listing->places, place);
    json_object_set_new_nocheck(listing->places, place, json_null());
    free(place);
    return fresh;
}

/* What is wrong inside the file is the candidate's fault, and the rank that gets it says so. */
static bool add_file(struct listing *listing, const char *path, struct cm_error *error)
{
    struct cm_roster *roster = listing->roster;
    if (access(path, R_OK) != 0)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    json_t *text = json_string(path);
    if (!text)
        return cm_error_set(error, "cannot judge %s: its path is not UTF-8", path);
    json_decref(text);
    if (!add_place(listing, path))
        return true;
    json_int_t namesakes = json_integer_value(json_object_get(listing->names, basename(path)));
    json_object_set_new(listing->names, basename(path), json_integer(namesakes + 1));

    if ((roster->count & (roster->count - 1)) == 0)
        roster->entrants = cm_reallocate(roster->entrants, 2 * (size_t)roster->count + 1,
                                         sizeof *roster->entrants);
    struct cm_entrant *entrant = &roster->entrants[roster->count++];
    *entrant = (struct cm_entrant){.variants = 1};
    if (cm_plugin_read(path, &entrant->file, &(struct cm_error){0}))
        entrant->variants = entrant->file.variants;
    else
        entrant->file.variants = 0;
    cm_write_digest(&entrant->file, entrant->digest);
    entrant->trials = cm_allocate(entrant->variants, sizeof(json_t *));
    cm_watch_progress();
    return true;
}

/* In any letter case, so that one such as UP.C, which is C++ to a compiler, gets a word. */
static int is_candidate(const struct dirent *entry)
{
    char name[sizeof entry->d_name];
    cm_copy_text(name, sizeof name, entry->d_name);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name[0] != '.' && cm_is_plugin_path(name);
}

static bool add_folder(struct listing *listing, const char *folder, struct cm_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_candidate, versionsort), files = 0;
    if (count < 0)
        return cm_error_set(error, "cannot read %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = cm_format("%s%s%s", folder, *basename(folder) ? "/" : "", entries[i]->d_name);
        if (!cm_is_plugin_path(path))
            cm_say("warning: %s is left out, since its ending has capitals", cm_printable(path));
        else if (!cm_error_is_set(error) && cm_is_regular_file(path))
            files += add_file(listing, path, error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return files || cm_error_set(error, "%s has no candidates: no .c, .cu or .so files", folder);
}

static bool add_path(struct listing *listing, const char *path, struct cm_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return add_folder(listing, path, error);
    if (!S_ISREG(status.st_mode) || !cm_is_plugin_path(path))
        return cm_error_set(error, "%s is no candidate: name a .c, .cu or .so file, or a folder",
                            path);
    return add_file(listing, path, error);
}

bool cm_roster_read(struct cm_roster *roster, char *const *paths, int count, struct cm_error *error)
{
    struct listing listing = {roster, json_object(), json_object()};
    *roster = (struct cm_roster){0};
    for (int i = 0; i < count && !cm_error_is_set(error); i++)
        add_path(&listing, paths[i], error);
    for (int i = 0; i < roster->count; i++) {
        const char *path = roster->entrants[i].file.path, *name = basename(path);
        bool alone = json_integer_value(json_object_get(listing.names, name)) == 1;
        roster->entrants[i].name = cm_format("%s", alone ? name : path);
    }
    json_decref(listing.places);
    json_decref(listing.names);
    return !cm_error_is_set(error);
}

void cm_roster_free(struct cm_roster *roster)
{
    for (int i = 0; i < roster->count; i++) {
        struct cm_entrant *entrant = &roster->entrants[i];
        for (int variant = 0; variant < entrant->variants; variant++)
            json_decref(entrant->trials[variant]);
        free(entrant->trials);
        free(entrant->name);
        cm_plugin_file_free(&entrant->file);
    }
    free(roster->entrants);
}

static bool has_key(const struct cm_workload *workload, const char *setting)
{
    char key[64];
    snprintf(key, sizeof key, "%.*s", (int)strcspn(setting, "="), setting);
    return cm_param_index(workload, key) >= 0;
}

struct cm_trial_request cm_request_for(const struct cm_trial_request *all, const char *operation)
{
    const struct cm_workload *workload =
        operation ? cm_find_workload(all->registry, operation) : NULL;
    struct cm_trial_request request = *all;
    request.settings = cm_allocate(all->setting_count, sizeof *request.settings);
    request.setting_count = 0;
    for (int i = 0; i < all->setting_count; i++)
        if (!workload || has_key(workload, all->settings[i]))
            request.settings[request.setting_count++] = all->settings[i];
    return request;
}

static bool can_plan(const struct cm_trial_request *request, const struct cm_workload *workload,
                     struct cm_error *error)
{
    struct cm_plan plan = {0};
    bool ok = cm_trial_plan(request, workload, &plan, error);
    free(plan.specs);
    return ok;
}

/* A library's operation shows only once it is loaded, so until then it may be any. */
static bool is_entered(const struct cm_roster *roster, const char *operation, bool perhaps)
{
    bool any_known = false;
    for (int i = 0; i < roster->count; i++) {
        const struct cm_plugin_file *file = &roster->entrants[i].file;
        if (file->operation ? strcmp(file->operation, operation) == 0 : perhaps && !file->is_source)
            return true;
        any_known |= file->operation != NULL;
    }
    return perhaps && !any_known;
}

static bool check_settings(const struct cm_roster *roster, const struct cm_trial_request *all,
                           struct cm_error *error)
{
    bool *used = cm_allocate(all->setting_count, sizeof *used);
    const struct cm_workload *example = NULL;
    for (const char *const *operation = cm_plugin_operations; *operation; operation++) {
        const struct cm_workload *workload = cm_find_workload(all->registry, *operation);
        if (!workload || !is_entered(roster, *operation, true))
            continue;
        for (int i = 0; i < all->setting_count; i++)
            used[i] |= has_key(workload, all->settings[i]);
        bool certain = is_entered(roster, *operation, false);
        example = certain || !example ? workload : example;
        struct cm_trial_request request = cm_request_for(all, *operation);
        if (certain)
            can_plan(&request, workload, error);
        free(request.settings);
    }
    for (int i = 0; i < all->setting_count && example; i++) {
        struct cm_trial_request request = *all;
        request.settings += i;
        request.setting_count = 1;
        if (!used[i])
            can_plan(&request, example, error);
    }
    free(used);
    return !cm_error_is_set(error);
}

bool cm_check_roster(const struct cm_roster *roster, const struct cm_trial_request *request,
                     struct cm_error *error)
{
    for (int i = 0; i < roster->count; i++) {
        const struct cm_plugin_file *file = &roster->entrants[i].file;
        if (!file->is_source || file->backend == request->backend)
            return check_settings(roster, request, error);
    }
    return cm_error_set(error, "%s",
                        request->backend == CM_CPU
                            ? "the candidates are .cu files, which need a GPU and the cuda back end"
                            : "the candidates are .c files, which run on CPUs: say --backend cpu");
}

/* A value is a number only where that prints as it was written. */
static json_t *value_of(const char *text)
{
    char again[24];
    long long number = strtoll(text, NULL, 10);
    snprintf(again, sizeof again, "%lld", number);
    return strcmp(again, text) == 0 ? json_integer(number) : NULL;
}

json_t *cm_tuning_of(const struct cm_entrant *entrant, int variant)
{
    const struct cm_plugin_file *file = &entrant->file;
    if (file->variants == 0 || file->parameter_count == 0)
        return json_null();
    json_t *tuning = json_object();
    for (int i = 0; i < file->parameter_count; i++) {
        const char *text = cm_plugin_value(file, variant, i);
        if (json_object_set_new(tuning, file->parameters[i].name, value_of(text)) != 0)
            cm_set_text(tuning, file->parameters[i].name, text);
    }
    return tuning;
}

char *cm_variant_name(const struct cm_entrant *entrant, int variant)
{
    json_t *tuning = cm_tuning_of(entrant, variant);
    char *values = cm_tuning_text(tuning);
    char *name = cm_format(*values ? "%s[%s]" : "%s%s", entrant->name, values);
    free(values);
    json_decref(tuning);
    return name;
}
