/* The keeper's side: taking orders, and compiling and trying a variant in children. */
#include "config.h"

#include "src/cluster/team.h"
#include "src/judge/child.h"
#include "src/judge/keeper.h"
#include "src/judge/outcome.h"
#include "src/judge/roster.h"
#include "src/support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* From a trial's last line to its end. */
#define LEAVING_S 5.0
#define NO_MORE_S 1e-9

struct workshop {
    struct cm_terms terms;
    struct cm_trial_request request;
    struct cm_family family;
    char *folder; /* the present order's */
    bool lingers;
    bool compiler_works;
    bool device_tested; /* and found well, for the present order */
};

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

static struct cm_child run(struct workshop *shop, struct cm_child_order order)
{
    order.lifeline = CM_KEEPER_SOCKET;
    struct cm_child child = cm_run_child(&order, &shop->family);
    shop->lingers |= child.lingers;
    return child;
}

static const char *signal_name(int number)
{
    static const char *const names[] = {
        [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",   [SIGILL] = "SIGILL",  [SIGFPE] = "SIGFPE",
        [SIGABRT] = "SIGABRT", [SIGTRAP] = "SIGTRAP", [SIGKILL] = "SIGKILL"};
    return number < CM_LENGTH(names) && names[number] ? names[number] : "a signal";
}

/* Such as "crashed with SIGSEGV". `time_option` is what would allow more time. */
static struct cm_error how_it_ended(const struct cm_child *child, int64_t memory_bytes,
                                    const char *time_option)
{
    struct cm_error how = {0};
    if (child->end == CM_CHILD_TOO_SLOW)
        cm_error_set(&how, "timed out after %g s (%s)", child->limit_s, time_option);
    else if (child->end == CM_CHILD_TOO_LARGE)
        cm_error_set(&how, "passed the memory limit of %s (--memory)",
                     cm_memory_word((double)memory_bytes).text);
    else if (child->end == CM_CHILD_CRASHED && child->code == SIGKILL)
        cm_error_set(&how, "was killed by SIGKILL, as happens when the node's memory runs out");
    else if (child->end == CM_CHILD_CRASHED)
        cm_error_set(&how, "crashed with %s (%s)", signal_name(child->code),
                     strsignal(child->code));
    else if (child->end == CM_CHILD_NOT_STARTED)
        cm_error_set(&how, "could not be started: %s", strerror(child->code));
    else
        cm_error_set(&how, "exited with status %d", child->code);
    return how;
}

/* ---- Compiling ---- */

struct compilation {
    struct cm_words command;
    struct cm_error absence;
};

static int start_compiler(void *context)
{
    char **words = ((struct compilation *)context)->command.items;
    fcntl(CM_REPORT_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    execvp(words[0], words);
    dprintf(CM_REPORT_DESCRIPTOR, "cannot start the compiler %s: %s\n", words[0], strerror(errno));
    return 1;
}

static double hear_of_compiler(void *context, const char *line)
{
    cm_error_set(&((struct compilation *)context)->absence, "%s", line);
    return 0;
}

/* The caller frees its output. Unless the compiler started, `absence` says why. */
static struct cm_child run_compiler(struct workshop *shop, const struct cm_plugin_file *file,
                                    int variant, const char *library, struct cm_error *absence)
{
    const struct cm_terms *terms = &shop->terms;
    struct compilation compilation = {
        cm_plugin_command(file, variant, terms->device.capability, library)};
    struct cm_child child =
        run(shop, (struct cm_child_order){start_compiler, hear_of_compiler, &compilation,
                                          terms->compile_timeout_s, terms->compile_memory_bytes});
    shop->compiler_works |= child.end == CM_CHILD_EXITED && child.code == 0;
    *absence = compilation.absence;
    cm_words_free(&compilation.command);
    return child;
}

/* Whether it fails without the candidate's text too: for bad flags, or nvcc without a gcc. */
static bool is_compiler_broken(struct workshop *shop, const struct cm_plugin_file *file,
                               int variant, const char *library)
{
    if (shop->compiler_works)
        return false;
    struct cm_plugin_file bare = *file;
    bare.path = cm_format("%s/bare.%s", shop->folder, file->backend == CM_CUDA ? "cu" : "c");
    FILE *source = fopen(bare.path, "we");
    if (source) {
        fputs("#include <clustermark/plugin.h>\n", source);
        fclose(source);
    }
    free(run_compiler(shop, &bare, variant, library, &(struct cm_error){0}).output);
    free(bare.path);
    return !shop->compiler_works;
}

static json_t *compile_failure(const struct cm_terms *terms, const struct cm_child *child)
{
    struct cm_error reason = {0};
    const char *line = strstr(child->output, "error:");
    while (line && line > child->output && line[-1] != '\n')
        line--;
    if (line && child->end == CM_CHILD_EXITED)
        cm_error_set(&reason, "%.*s", (int)strcspn(line, "\n"), line);
    cm_error_set(&reason, "the compiler %s",
                 how_it_ended(child, terms->compile_memory_bytes, "--compile-timeout").text);
    return cm_failure(CM_COMPILE_GATE, reason.text);
}

/* Adds to `facts`. Gives the outcome if there is no library, and otherwise NULL. */
static json_t *compile(struct workshop *shop, const struct cm_plugin_file *file, int variant,
                       const char *library, json_t *facts)
{
    struct cm_error fault = {0};
    struct cm_child child = run_compiler(shop, file, variant, library, &fault);
    json_t *outcome = NULL;
    if (!cm_error_is_set(&fault) && child.end == CM_CHILD_EXITED && child.code != 0 &&
        is_compiler_broken(shop, file, variant, library))
        cm_error_set(&fault, "the compiler on %s fails on an empty source too: %.*s",
                     cm_host_name(), (int)strcspn(child.output, "\n"), child.output);
    json_object_set_new(facts, "compile_s", json_real(child.seconds));
    cm_set_text(facts, "compiler_message", child.output);
    if (cm_error_is_set(&fault))
        outcome = cm_no_verdict(fault.text);
    else if (child.end == CM_CHILD_NOT_STARTED)
        outcome = cm_unfit_rank("it cannot start a process");
    else if (child.end != CM_CHILD_EXITED || child.code != 0)
        outcome = compile_failure(&shop->terms, &child);
    free(child.output);
    return outcome;
}

/* ---- Trying ---- */

struct hearing {
    const struct cm_terms *terms;
    struct cm_trial_request request;
    json_t *gate, *timed, *last; /* its lines */
    bool garbled;
};

static int start_trial(void *context)
{
    cm_trial_run(&((struct hearing *)context)->request, CM_REPORT_DESCRIPTOR);
    return 0;
}

/* A short --timeout is meant for the candidate, and not for what we do around it. */
static double patience_s(const struct cm_terms *terms)
{
    return fmax(terms->timeout_s, CM_DEFAULT_TIMEOUT_S);
}

static double allowance_s(const struct cm_terms *terms, const json_t *gate)
{
    bool timing = strcmp(cm_text_of(gate, "gate"), cm_gate_names[CM_GATE_TIMING]) == 0;
    double step_s =
        json_is_true(json_object_get(gate, "by_default")) ? patience_s(terms) : terms->timeout_s;
    return step_s + (timing ? terms->metering_s : 0);
}

static double hear_of_trial(void *context, const char *text)
{
    struct hearing *hearing = context;
    if (hearing->last || hearing->garbled)
        return 0;
    json_t *line = json_loads(text, 0, NULL);
    const char *event = cm_text_of(line, "event");
    if (strcmp(event, "gate") == 0) {
        json_decref(hearing->gate);
        hearing->gate = line;
        return allowance_s(hearing->terms, line);
    }
    if (strcmp(event, "shape") == 0) {
        json_array_append_new(hearing->timed, line);
        return patience_s(hearing->terms);
    }
    if (strcmp(event, "verdict") == 0 || strcmp(event, "error") == 0) {
        hearing->last = line;
        return LEAVING_S;
    }
    json_decref(line);
    hearing->garbled = true;
    return NO_MORE_S;
}

static int try_device(void *context)
{
    enum { BYTES = 256 };
    const struct cm_terms *terms = context;
    struct cm_device device = {.info = terms->device};
    struct cm_stream stream = {&device};
    void *memory = NULL;
    cm_backend_ops(terms->device.backend)->open(&terms->share, &device);
    if (!cm_error_is_set(&device.error)) {
        device.ops->create_stream(&stream, false);
        memory = device.ops->allocate(&device, BYTES);
    }
    if (memory && !cm_error_is_set(&device.error)) {
        device.ops->fill(&stream, memory, CM_FP32, BYTES / sizeof(float), &(struct cm_pattern){0});
        device.ops->drain(&stream);
    }
    if (!memory)
        cm_error_set(&device.error, "its memory is full");
    printf("%s", device.error.text);
    return cm_error_is_set(&device.error);
}

/* Gives the outcome if the device fails in a process that no candidate has touched; else NULL. */
static json_t *blame_device(struct workshop *shop)
{
    const struct cm_terms *terms = &shop->terms;
    struct cm_child child = run(shop, (struct cm_child_order){try_device, NULL, &shop->terms,
                                                              patience_s(terms), INT64_MAX});
    struct cm_error why = {0};
    if (child.end == CM_CHILD_EXITED && child.code)
        cm_error_set(&why, "its device fails: %s", child.output);
    else if (child.end != CM_CHILD_EXITED)
        cm_error_set(&why, "a test of its device %s", how_it_ended(&child, 0, "--timeout").text);
    free(child.output);
    return cm_error_is_set(&why) ? cm_unfit_rank(why.text) : NULL;
}

static json_t *accident(const struct hearing *hearing, const struct cm_child *child)
{
    struct cm_error how = how_it_ended(child, hearing->terms->memory_bytes, "--timeout");
    bool ours = json_is_true(json_object_get(hearing->gate, "by_default"));
    char *reason = hearing->garbled
                       ? cm_format("it wrote to a descriptor that is not its own")
                       : cm_format("%s%s", how.text, ours ? " between the candidate's turns" : "");
    json_t *outcome = cm_failure(
        hearing->gate ? cm_text_of(hearing->gate, "gate") : cm_gate_names[CM_GATE_LOAD], reason);
    cm_set_text(outcome, "shape", cm_text_of(hearing->gate, "shape"));
    free(reason);
    return outcome;
}

/*
 * A GPU that has broken would fail every candidate that it draws, and soon draw most of them. The
 * loading of a library, which is the trial's first step, has not touched it. The verdict stands
 * only where the GPU worked just before, or a candidate that breaks GPUs would break them all.
 */
static json_t *with_device_checked(struct workshop *shop, const struct hearing *hearing,
                                   json_t *outcome)
{
    bool untouched = strcmp(cm_text_of(outcome, "gate"), cm_gate_names[CM_GATE_LOAD]) == 0 &&
                     !json_is_true(json_object_get(hearing->gate, "by_default"));
    if (shop->terms.device.backend != CM_CUDA || !cm_has_status(outcome, "failed") || untouched)
        return outcome;
    json_t *unfit = blame_device(shop);
    if (!unfit)
        return outcome;
    if (shop->device_tested)
        json_object_update(unfit, outcome);
    json_decref(outcome);
    return unfit;
}

static json_t *conclude(struct workshop *shop, const struct hearing *hearing,
                        const struct cm_child *child)
{
    const json_t *last = hearing->last;
    json_t *outcome = NULL;
    if (strcmp(cm_text_of(last, "event"), "verdict") == 0) {
        outcome = json_incref(hearing->last);
        if (cm_has_status(outcome, "ok"))
            json_object_set(outcome, "timed", hearing->timed);
        return outcome;
    }
    if (strcmp(cm_text_of(last, "cause"), "usage") == 0) {
        outcome = cm_no_verdict(cm_text_of(last, "reason"));
        json_object_set_new(outcome, "usage", json_true());
        return outcome;
    }
    if (child->end == CM_CHILD_NOT_STARTED)
        return cm_unfit_rank("it cannot start a process");
    if (last && (outcome = blame_device(shop)))
        return outcome;
    return last ? cm_no_verdict(cm_text_of(last, "reason")) : accident(hearing, child);
}

static json_t *try_library(struct workshop *shop, const struct cm_plugin_file *file, int variant,
                           const char *library, json_t *facts)
{
    const struct cm_terms *terms = &shop->terms;
    struct hearing hearing = {terms, cm_request_for(&shop->request, file->operation),
                              .timed = json_array()};
    hearing.request.library = library;
    hearing.request.file = file;
    hearing.request.variant = variant;
    struct cm_child child =
        run(shop, (struct cm_child_order){start_trial, hear_of_trial, &hearing, patience_s(terms),
                                          terms->memory_bytes});
    json_object_set_new(facts, "run_s", json_real(child.seconds));
    cm_set_text(facts, "output", child.output);
    json_t *outcome = with_device_checked(shop, &hearing, conclude(shop, &hearing, &child));
    json_decref(hearing.gate);
    json_decref(hearing.timed);
    json_decref(hearing.last);
    free(hearing.request.settings);
    free(child.output);
    return outcome;
}

/* ---- An order ---- */

/* Gives the outcome unless the file is still the one that the leader listed; else NULL. */
static json_t *check_unchanged(const json_t *order)
{
    const char *path = cm_text_of(order, "path");
    struct cm_error why = {0};
    struct cm_plugin_file file;
    char digest[17];
    if (access(path, R_OK) != 0)
        cm_error_set(&why, "cannot read it on %s: %s", cm_host_name(), strerror(errno));
    cm_plugin_read(path, &file, &(struct cm_error){0});
    cm_write_digest(&file, digest);
    cm_plugin_file_free(&file);
    if (strcmp(digest, cm_text_of(order, "digest")) != 0)
        cm_error_set(&why, "it has changed since the start, or differs on %s", cm_host_name());
    return cm_error_is_set(&why) ? cm_no_verdict(why.text) : NULL;
}

static json_t *compile_and_try(struct workshop *shop, const json_t *order, json_t *facts)
{
    enum cm_backend backend = shop->terms.device.backend;
    struct cm_error error = {0};
    struct cm_plugin_file file;
    json_t *outcome = NULL;
    if (!cm_plugin_read(cm_text_of(order, "path"), &file, &error)) {
        outcome = cm_failure(CM_COMPILE_GATE, error.text);
    } else if (file.is_source && file.backend != backend) {
        cm_error_set(&error, "it is for the %s back end, and this job has %s",
                     cm_backend_names[file.backend], cm_backend_names[backend]);
        outcome = cm_failure(cm_gate_names[CM_GATE_LOAD], error.text);
    }
    char *library = file.is_source ? cm_format("%s/candidate.so", shop->folder)
                                   : cm_format("%s%s", *file.path == '/' ? "" : "./", file.path);
    int variant = (int)json_integer_value(json_object_get(order, "variant"));
    if (!outcome && file.is_source)
        outcome = compile(shop, &file, variant, library, facts);
    /* Once compiled, a source may be edited. */
    json_t *changed = check_unchanged(order);
    if (changed) {
        json_decref(outcome);
        outcome = changed;
    }
    if (!outcome)
        outcome = try_library(shop, &file, variant, library, facts);
    free(library);
    cm_plugin_file_free(&file);
    return outcome;
}

static json_t *carry_out(struct workshop *shop, const json_t *order)
{
    json_t *outcome = check_unchanged(order);
    shop->device_tested =
        shop->terms.device.backend == CM_CUDA && json_is_true(json_object_get(order, "again"));
    if (outcome || (shop->device_tested && (outcome = blame_device(shop))))
        return outcome;
    if (mkdir(shop->folder, 0700) != 0) {
        struct cm_error why = {0};
        cm_error_set(&why, "cannot make %s: %s", shop->folder, strerror(errno));
        return cm_unfit_rank(why.text);
    }
    json_t *facts = json_pack("{s:f}", "clock_offset_s", shop->terms.clock_offset_s);
    outcome = compile_and_try(shop, order, facts);
    json_object_update(outcome, facts);
    json_decref(facts);
    cm_remove_folder(shop->folder);
    if (shop->lingers)
        cm_set_text(outcome, "unfit", "a candidate's process there cannot be killed");
    return outcome;
}

int cm_keeper_main(const struct cm_registry *registry, char **settings, int setting_count)
{
    struct workshop shop = {0};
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
