/* nccl-tests' JSON, version 3, with its quirks: truth as text, and the root padded. */
#include "config.h"

#include "src/perf/perf.h"

#include "src/launch/identity.h"
#include "src/support/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

/* It never replaces a file, but tries NAME.0, NAME.1 and so on. */
bool cm_perf_open_json(struct cm_perf *perf, struct cm_error *error)
{
    const char *asked = perf->flags.json_path;
    for (int number = -1; asked && !perf->json_file && !cm_error_is_set(error); number++) {
        char *path = number < 0 ? cm_format("%s", asked) : cm_format("%s.%d", asked, number);
        perf->json_file = fopen(path, "wxe");
        if (perf->json_file)
            printf("# Writing JSON output to %.*s\n", (int)strcspn(path, "\n"), path);
        else if (errno != EEXIST)
            cm_error_set(error, "-J: cannot write %s: %s", path, strerror(errno));
        free(path);
    }
    return !cm_error_is_set(error);
}

/* As if started through the link, which is how a reader knows the collective. */
static json_t *arguments(const struct cm_perf *perf)
{
    const struct cm_perf_flags *flags = &perf->flags;
    json_t *words = json_pack("[s+]", flags->collective->name, "_perf");
    char name[32];
    for (int i = 0; i < flags->given_count; i++) {
        json_array_append_new(words, cm_json_text(cm_perf_flag_name(flags->given[i].letter, name)));
        if (flags->given[i].value)
            json_array_append_new(words, cm_json_text(flags->given[i].value));
    }
    return words;
}

/* Only what the results file would have, where nccl-tests writes it all. */
static json_t *environment(void)
{
    json_t *entries = json_array();
    for (char **entry = environ; *entry; entry++) {
        char *name = cm_format("%.*s", (int)strcspn(*entry, "="), *entry);
        if (cm_setting_is_recorded(name))
            json_array_append_new(entries, cm_json_text(*entry));
        free(name);
    }
    return entries;
}

static json_t *configuration(const struct cm_perf *perf, const struct cm_perf_rank *ranks,
                             int count)
{
    const struct cm_perf_flags *flags = &perf->flags;
    bool multiplies = flags->step_factor > 1;
    json_t *devices = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(devices,
                              json_pack("{s:i, s:i, s:i, s:o, s:i, s:o, s:o}", "rank", i, "group",
                                        ranks[i].group, "pid", ranks[i].pid, "hostname",
                                        cm_json_text(ranks[i].host), "device", ranks[i].device,
                                        "device_hex", cm_json_text(ranks[i].pci), "device_info",
                                        cm_json_text(ranks[i].name)));
    return json_pack(
        "{s:i, s:i, s:I, s:I, s:I, s:i, s:i, s:i, s:i, s:i, s:s, s:s, s:i, s:s, s:o}", "nthreads",
        1, "ngpus", 1, "minimum_bytes", (json_int_t)flags->least_bytes, "maximum_bytes",
        (json_int_t)flags->most_bytes, multiplies ? "step_factor" : "step_bytes",
        (json_int_t)(multiplies ? flags->step_factor : flags->step_bytes), "warmup_iters",
        (int)flags->warmup, "iterations", (int)flags->iterations, "aggregated_iterations", 1,
        "validation", (int)flags->checks, "graph", (int)flags->graph_launches,
        "blocking_collectives", truth(flags->blocking), "per_iter_timing", "false", "per_iter_skip",
        0, "parallel_init", truth(flags->parallel_init), "devices", devices);
}

void cm_perf_json_header(struct cm_perf *perf, const struct cm_perf_rank *ranks, int count)
{
    if (perf->json_file)
        perf->json = json_pack("{s:i, s:s, s:o, s:o, s:i, s:o, s:[]}", "version", 3, "start_time",
                               cm_perf_now().text, "args", arguments(perf), "env", environment(),
                               "nccl_version", cm_perf_nccl_version(perf), "config",
                               configuration(perf, ranks, count), "results");
}

static json_t *real_of(double value)
{
    return isnan(value) ? json_null() : json_real(round(value * 1e6) / 1e6);
}

static json_t *half_of(const struct cm_perf_half *half)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "time", real_of(half->time_s * 1e6), "alg_bw",
                     real_of(half->bytes_per_s / 1e9), "bus_bw",
                     real_of(half->busbw_bytes_per_s / 1e9), "nwrong", real_of(half->wrong));
}

void cm_perf_json_line(struct cm_perf *perf)
{
    const struct cm_perf_line *line = &perf->line;
    char root[16];
    snprintf(root, sizeof root, "%6d", line->root);
    if (perf->json)
        json_array_append_new(json_object_get(perf->json, "results"),
                              json_pack("{s:I, s:I, s:s, s:s, s:s, s:o, s:o, s:i, s:s}", "size",
                                        (json_int_t)line->size, "count", (json_int_t)line->count,
                                        "type", line->type, "redop", line->op, "root", root,
                                        "out_of_place", half_of(&line->halves[0]), "in_place",
                                        half_of(&line->halves[1]), "actual_iterations",
                                        (int)perf->flags.iterations, "experiment_name", ""));
}

static void add_footer(const struct cm_perf *perf, const char *failure)
{
    if (!failure) {
        json_object_set_new(perf->json, "out_of_bounds",
                            json_pack("{s:i, s:s}", "count", (int)perf->failed_checks, "okay",
                                      truth(!perf->failed_checks)));
        json_object_set_new(
            perf->json, "average_bus_bandwidth",
            json_pack("{s:o, s:s}", "bandwidth", real_of(cm_perf_mean_busbw(perf)), "okay",
                      isnan(perf->least_busbw) ? "unchecked"
                                               : truth(cm_perf_is_fast_enough(perf))));
    }
    json_object_set_new(perf->json, "errors",
                        json_pack("[o]", cm_json_text(failure ? failure : "")));
    json_object_set_new(perf->json, "end_time", json_string(cm_perf_now().text));
    json_object_set_new(perf->json, "clustermark",
                        json_pack("{s:s, s:s, s:b}", "version", PACKAGE_VERSION, "backend",
                                  cm_backend_names[perf->backend], "in_place_repeats",
                                  perf->repeats_columns));
}

bool cm_perf_close_json(struct cm_perf *perf, const char *failure, struct cm_error *error)
{
    if (!perf->json_file)
        return true;
    if (perf->json)
        add_footer(perf, failure);
    bool written = !perf->json || json_dumpf(perf->json, perf->json_file,
                                             JSON_COMPACT | JSON_REAL_PRECISION(15)) == 0;
    written &= fclose(perf->json_file) == 0;
    json_decref(perf->json);
    return written ||
           cm_error_set(error, "-J: cannot write %s: %s", perf->flags.json_path, strerror(errno));
}
