/* The flags that we cannot honour, and the launch line that comes nearest. */
#include "config.h"

#include "src/perf/perf.h"

#include "src/support/lines.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_word(char **text, const char *word)
{
    char *quoted = cm_quote_words(1, (char *[]){(char *)word});
    cm_append(text, " ", "%s", quoted);
    free(quoted);
}

/* The same command, less the flags with these letters. */
static char *command_without(const struct cm_perf *perf, const char *letters)
{
    const struct cm_perf_flags *flags = &perf->flags;
    char *text = NULL, name[32];
    add_word(&text, perf->argv[0]);
    if (!strstr(basename(perf->argv[0]), "_perf"))
        cm_append(&text, " ", "perf %s", flags->collective->name);
    for (int i = 0; i < flags->given_count; i++) {
        const struct cm_given_flag *given = &flags->given[i];
        if (given->letter < 256 && strchr(letters, given->letter))
            continue;
        add_word(&text, cm_perf_flag_name(given->letter, name));
        if (given->value)
            add_word(&text, given->value);
    }
    return text;
}

char *cm_perf_run_advice(const struct cm_perf *perf, const char *purpose, const char *more)
{
    const struct cm_perf_flags *flags = &perf->flags;
    bool multiplies = flags->step_factor > 1;
    char *sizes =
        flags->least_bytes == flags->most_bytes
            ? cm_format("%s", "")
            : cm_format("..%s:%s%s", cm_size_word(flags->most_bytes).text, multiplies ? "x" : "+",
                        cm_size_word(multiplies ? flags->step_factor : flags->step_bytes).text);
    char *line =
        cm_format("%s: clustermark run %s size=%s%s %s", purpose, flags->collective->workload,
                  cm_size_word(flags->least_bytes).text, sizes, more);
    free(sizes);
    return line;
}

void cm_perf_refuse(struct cm_perf *perf, char *instead)
{
    perf->status = CM_PERF_NOT_IMPLEMENTED;
    perf->advice = instead;
}

/* Each is NULL while it is empty. */
struct refusal {
    char *causes, *letters, *more, *notes;
};

/* `note` is a sentence to go below the launch lines, and is taken over. */
static void refuse(struct refusal *all, const char *letters, int64_t value, const char *what,
                   char *note)
{
    cm_append(&all->causes, ", ", "-%c %" PRId64 " (%s)", *letters, value, what);
    cm_append(&all->letters, "", "%s", letters);
    if (note)
        cm_append(&all->notes, "", "\n%s", note);
    free(note);
}

static void find_refusals(const struct cm_perf *perf, struct refusal *all)
{
    const struct cm_perf_flags *flags = &perf->flags;
    if (flags->threads > 1)
        refuse(all, "t", flags->threads, "a process has one thread", NULL);
    if (flags->gpus > 1)
        refuse(all, "g", flags->gpus, "a process drives one GPU", NULL);
    if (flags->aggregated > 1) {
        refuse(all, "mn", flags->aggregated, "operations are not grouped", NULL);
        cm_append(&all->more, "", " -n %" PRId64, flags->iterations * flags->aggregated);
    }
    if (flags->blocking == 1 || flags->blocking == 2) {
        refuse(all, "z", flags->blocking, "waits between iterations are not timed", NULL);
        cm_append(&all->more, "", " -z 3");
    }
    if (flags->checks > 2)
        refuse(all, "c", flags->checks, "each result is checked twice",
               cm_format("-N repeats the sizes, and their checks with them."));
    if (flags->cycles == 0)
        refuse(all, "N", 0, "a run has an end",
               cm_perf_run_advice(perf, "For a long run", "--seconds 600"));
    if (flags->null_stream)
        refuse(all, "y", 1, "the default stream is not used", NULL);
    if (flags->cpu_time)
        refuse(all, "C", 1, "enqueueing is not timed", NULL);
    if (flags->cta_policy >= 0)
        refuse(all, "x", flags->cta_policy, "the policy is left to NCCL",
               cm_format("NCCL takes it from NCCL_CTA_POLICY=%" PRId64
                         " in each rank's environment.",
                         flags->cta_policy));
    if (flags->device_kernel)
        refuse(all, "DV", flags->device_kernel, "only NCCL's own kernels are run", NULL);
    if (flags->memory)
        refuse(all, "M", 1, "NCCL's memory is not measured",
               cm_perf_run_advice(perf, "For the buffers' memory", "--dry-run --ranks N"));
    if (flags->unalign)
        refuse(all, "u", flags->unalign, "buffers are aligned", NULL);
    if (flags->per_iteration || flags->skipped)
        refuse(all, flags->per_iteration ? "IK" : "K", flags->per_iteration ? 1 : flags->skipped,
               "this table has no times of single iterations",
               cm_perf_run_advice(perf, "For each iteration's time on each rank",
                                  "--timing isolated"));
}

bool cm_perf_check_flags(struct cm_perf *perf, struct cm_error *error)
{
    struct refusal all = {0};
    find_refusals(perf, &all);
    int nodes = perf->runner->nodes;
    int64_t ranks = perf->runner->team->ranks * perf->flags.threads * perf->flags.gpus;
    if (all.causes)
        cm_error_set(error, "cannot honour %s", all.causes);
    else if (ranks == 1)
        cm_error_set(error, "a collective needs at least 2 ranks, with one GPU each");
    if (cm_error_is_set(error)) {
        ranks = ranks < 2 ? 2 : ranks;
        int64_t each = (ranks + nodes - 1) / nodes;
        char *command = command_without(perf, cm_or_empty(all.letters));
        cm_append(&command, "", "%s", cm_or_empty(all.more));
        cm_perf_refuse(perf, cm_format("The nearest launch is one of:\n"
                                       "  mpirun -np %" PRId64 " --map-by ppr:%" PRId64 ":node %s\n"
                                       "  srun --nodes %d --ntasks-per-node %" PRId64 " %s%s",
                                       ranks, each, command, nodes, each, command,
                                       cm_or_empty(all.notes)));
        free(command);
    }
    free(all.causes);
    free(all.letters);
    free(all.more);
    free(all.notes);
    return cm_team_agree(perf->runner->team, error);
}
