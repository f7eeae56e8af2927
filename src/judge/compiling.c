/* A keeper's compiling of a variant. */
#include "config.h"

#include "src/judge/outcome.h"
#include "src/judge/workshop.h"

#include "src/cluster/team.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct compilation {
    struct cm_words command;
    struct cm_error absence;
};

static int start_compiler(void *context)
{
    char **words = ((struct compilation *)context)->command.items;
    fcntl(CM_REPORT_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    setenv("LC_ALL", "C", 1); /* compile_failure reads its messages. */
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
static struct cm_child run_compiler(struct cm_workshop *shop, const struct cm_plugin_file *file,
                                    struct cm_error *absence)
{
    const struct cm_terms *terms = &shop->terms;
    struct compilation compilation = {
        cm_plugin_command(file, shop->variant, terms->device.capability, shop->library)};
    struct cm_child child =
        cm_run_child(&shop->family, (struct cm_child_order){start_compiler, hear_of_compiler,
                                                            &compilation, terms->compile_timeout_s,
                                                            terms->compile_memory_bytes});
    shop->compiler_works |= child.end == CM_CHILD_EXITED && child.code == 0;
    *absence = compilation.absence;
    cm_words_free(&compilation.command);
    return child;
}

/* Whether it fails without the candidate's text too: for bad flags, or nvcc without a gcc. */
static bool is_compiler_broken(struct cm_workshop *shop)
{
    if (shop->compiler_works)
        return false;
    struct cm_plugin_file bare = shop->file;
    bare.parameter_count = 0; /* Their macros are the candidate's, and may break the header. */
    bare.path = cm_format("%s/bare.%s", shop->folder, bare.backend == CM_CUDA ? "cu" : "c");
    FILE *source = fopen(bare.path, "we");
    if (source) {
        fputs("#include <clustermark/plugin.h>\n", source);
        fclose(source);
    }
    free(run_compiler(shop, &bare, &(struct cm_error){0}).output);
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
                 cm_how_it_ended(child, terms->compile_memory_bytes, "--compile-timeout").text);
    return cm_failure(CM_COMPILE_GATE, reason.text);
}

static json_t *without_compiler(const char *reason)
{
    json_t *outcome = cm_no_verdict(reason);
    json_object_set_new(outcome, "no_compiler", json_true());
    return outcome;
}

json_t *cm_compile_order(struct cm_workshop *shop)
{
    struct cm_error fault = {0};
    struct cm_child child = run_compiler(shop, &shop->file, &fault);
    json_t *outcome = NULL;
    if (!cm_error_is_set(&fault) && child.end == CM_CHILD_EXITED && child.code != 0 &&
        is_compiler_broken(shop))
        cm_error_set(&fault, "the compiler on %s fails on an empty source too: %.*s",
                     cm_host_name(), (int)strcspn(child.output, "\n"), child.output);
    json_object_set_new(shop->facts, "compile_s", json_real(child.seconds));
    cm_set_text(shop->facts, "compiler_message", child.output);
    if (cm_error_is_set(&fault))
        outcome = without_compiler(fault.text);
    else if (child.end == CM_CHILD_NOT_STARTED)
        outcome = cm_unfit_rank("it cannot start a process");
    else if (child.end != CM_CHILD_EXITED || child.code != 0)
        outcome = compile_failure(&shop->terms, &child);
    free(child.output);
    return outcome;
}
