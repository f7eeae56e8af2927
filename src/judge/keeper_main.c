/* The keeper's side: taking orders, and carrying each out in children. */
#include "config.h"

#include "src/cluster/team.h"
#include "src/judge/outcome.h"
#include "src/judge/roster.h"
#include "src/judge/workshop.h"
#include "src/plugin/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct cm_trial_request cm_request_on_terms(const struct cm_registry *registry,
                                            const struct cm_terms *terms, char **settings,
                                            int setting_count)
{
    return (struct cm_trial_request){.registry = registry,
                                     .backend = terms->device.backend,
                                     .share = terms->share,
                                     .gpu_shared = terms->gpu_shared,
                                     .peaks = terms->peaks,
                                     .settings = settings,
                                     .setting_count = setting_count,
                                     .sampling = terms->sampling,
                                     .energy = terms->energy};
}

/* Gives the outcome unless it is still the file that the leader listed; else NULL. */
static json_t *check_unchanged(const struct cm_plugin_file *file, const json_t *order)
{
    struct cm_error why = {0};
    char digest[17];
    cm_write_digest(file, digest);
    if (access(file->path, R_OK) != 0)
        cm_error_set(&why, "cannot read it on %s: %s", cm_host_name(), strerror(errno));
    if (strcmp(digest, cm_text_of(order, "digest")) != 0)
        cm_error_set(&why, "it has changed since the start, or differs on %s", cm_host_name());
    return cm_error_is_set(&why) ? cm_no_verdict(why.text) : NULL;
}

/* Gives the outcome if there is no library. Once compiled, a source may be edited. */
static json_t *build(struct cm_workshop *shop, const json_t *order)
{
    enum cm_backend backend = shop->terms.device.backend;
    struct cm_error error = {0};
    if (shop->file.backend != backend) {
        cm_error_set(&error, "it is for the %s back end, and this job has %s",
                     cm_backend_names[shop->file.backend], cm_backend_names[backend]);
        return cm_failure(cm_gate_names[CM_GATE_LOAD], error.text);
    }
    json_t *outcome = cm_compile_order(shop);
    struct cm_plugin_file now;
    cm_plugin_read(shop->file.path, &now, &error);
    json_t *changed = check_unchanged(&now, order);
    cm_plugin_file_free(&now);
    if (changed)
        json_decref(outcome);
    return changed ? changed : outcome;
}

static json_t *judge_file(struct cm_workshop *shop, const json_t *order)
{
    struct cm_plugin_file *file = &shop->file;
    struct cm_error error = {0};
    bool readable = cm_plugin_read(cm_text_of(order, "path"), file, &error);
    shop->variant = (int)json_integer_value(json_object_get(order, "variant"));
    shop->library =
        file->is_source ? cm_format("%s/candidate.so", shop->folder) : cm_format("%s", file->path);
    json_t *outcome = check_unchanged(file, order);
    if (!outcome && !readable)
        outcome = cm_failure(CM_COMPILE_GATE, error.text);
    if (!outcome && file->is_source)
        outcome = build(shop, order);
    if (!outcome)
        outcome = cm_try_order(shop);
    free(shop->library);
    cm_plugin_file_free(file);
    return outcome;
}

static json_t *carry_out(struct cm_workshop *shop, const json_t *order)
{
    json_t *outcome;
    shop->device_tested =
        shop->terms.device.backend == CM_CUDA && json_is_true(json_object_get(order, "again"));
    if (shop->device_tested && (outcome = cm_blame_device(shop)))
        return outcome;
    if (mkdir(shop->folder, 0700) != 0) {
        struct cm_error why = {0};
        cm_error_set(&why, "cannot make %s: %s", shop->folder, strerror(errno));
        return cm_unfit_rank(why.text);
    }
    shop->facts = json_pack("{s:f}", "clock_offset_s", shop->terms.clock_offset_s);
    outcome = judge_file(shop, order);
    json_object_update(outcome, shop->facts);
    json_decref(shop->facts);
    cm_remove_folder(shop->folder);
    if (shop->family.lingers)
        cm_set_text(outcome, "unfit", "a candidate's process there cannot be killed");
    return outcome;
}

int cm_keeper_main(const struct cm_registry *registry, char **settings, int setting_count)
{
    struct cm_workshop shop = {0};
    const char *given = getenv("TMPDIR");
    if (!given ||
        recv(CM_KEEPER_SOCKET, &shop.terms, sizeof shop.terms, MSG_WAITALL) != sizeof shop.terms) {
        cm_say("%s is for `judge` itself", CM_KEEPER_FLAG);
        return CM_EXIT_USAGE;
    }
    char *home = cm_format("%s", given);
    shop.request = cm_request_on_terms(registry, &shop.terms, settings, setting_count);
    shop.folder = cm_format("%s/work", home);
    setenv("TMPDIR", shop.folder, 1);
    prctl(PR_SET_NAME, "clustermark");
    cm_prepare_for_children();

    struct cm_line_reader orders = {CM_KEEPER_SOCKET};
    while (!orders.ended) {
        cm_lines_fill(&orders);
        for (const char *line; (line = cm_lines_next(&orders));) {
            send(CM_KEEPER_SOCKET, "\n", 1, MSG_NOSIGNAL);
            json_t *order = json_loads(line, 0, NULL), *outcome = carry_out(&shop, order);
            cm_send_line(CM_KEEPER_SOCKET, outcome);
            json_decref(outcome);
            json_decref(order);
        }
    }
    rmdir(home);
    free(home);
    free(shop.folder);
    cm_family_free(&shop.family);
    cm_lines_close(&orders);
    return CM_EXIT_OK;
}
