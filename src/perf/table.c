/*
 * nccl-tests' output, to the column. Parsers look for "bandwidth", "FAILED" and "out-of-place", and
 * take a line that starts with a digit for a row, so no line of our own may have those.
 */
#include "config.h"

#include "src/perf/perf.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#define TIME_FORMAT "%Y-%m-%d %H:%M:%S"
/* Of NCCL_TESTS_MIN_BW. */
#define SHARE_NEEDED 0.9

struct cm_word cm_perf_now(void)
{
    struct cm_word word;
    struct tm now;
    strftime(word.text, sizeof word.text, TIME_FORMAT, localtime_r(&(time_t){time(NULL)}, &now));
    return word;
}

int cm_perf_nccl_version(const struct cm_perf *perf)
{
    for (const struct cm_impl *const *impl = perf->runner->registry->comms; *impl; impl++) {
        if ((*impl)->backend != perf->backend || strcmp((*impl)->name, "nccl") != 0)
            continue;
        char text[32], *at = text;
        long code = 0;
        (*impl)->version(text, sizeof text);
        for (int part = 0; part < 3; part++)
            code = 100 * code + strtol(at + (*at == '.'), &at, 10);
        return (int)code;
    }
    return 0;
}

static void print_settings(const struct cm_perf *perf)
{
    const struct cm_perf_flags *flags = &perf->flags;
    enum cm_backend backend = perf->backend;
    bool multiplies = flags->step_factor > 1;
    printf("# clustermark version %s backend=%s", PACKAGE_VERSION, cm_backend_names[backend]);
    if (backend == CM_CUDA)
        printf(" nccl-library=%d", cm_perf_nccl_version(perf));
    printf(" average=%" PRId64 " local_register=%" PRId64 "\n", flags->average,
           flags->registration);
    printf("# Collective test starting: %s_perf\n", flags->collective->name);
    printf("# nThread 1 nGpus 1 minBytes %" PRId64 " maxBytes %" PRId64 " step: %" PRId64
           "(%s) warmup iters: %" PRId64 " iters: %" PRId64 " agg iters: 1 validation: %" PRId64
           " graph: %" PRId64 " unalign: 0\n",
           flags->least_bytes, flags->most_bytes,
           multiplies ? flags->step_factor : flags->step_bytes, multiplies ? "factor" : "bytes",
           flags->warmup, flags->iterations, flags->checks, flags->graph_launches);
    if (flags->blocking)
        printf("# Blocking Enabled: an untimed barrier before each outer iteration (-n)\n");
    if (perf->repeats_columns)
        printf("# " CM_REPEATED_COLUMNS "\n");
    printf("%s#\n", perf->left_out ? perf->left_out : "");
}

void cm_perf_print_header(const struct cm_perf *perf, const struct cm_perf_rank *ranks, int count)
{
    static const char *const headings[][9] = {
        {"size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong"},
        {"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", ""},
    };
    print_settings(perf);
    printf("# Using devices\n");
    for (int i = 0; i < count; i++)
        printf("#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n", i, ranks[i].group,
               ranks[i].pid, ranks[i].host, ranks[i].device, ranks[i].pci, ranks[i].name);
    if (perf->capped_bytes >= 0)
        printf("#\n# Reducing maxBytes to %" PRId64 " due to memory limitation\n",
               perf->capped_bytes);
    printf("#\n#%74s%31s%10s\n", "out-of-place", "in-place", "");
    for (int line = 0; line < CM_LENGTH(headings); line++) {
        const char *const *words = headings[line];
        printf("# %10s  %12s  %8s  %6s  %6s", words[0], words[1], words[2], words[3], words[4]);
        for (int half = 0; half < 2; half++)
            printf("  %7s  %6s  %6s  %6s", words[5], words[6], words[7], words[8]);
        if (perf->flags.timestamps)
            printf(" %19s\n", line ? TIME_FORMAT : "timestamp");
        else
            printf(" \n");
    }
    fflush(stdout);
}

/* With as many of two decimals as fit. */
static void print_figure(double value, int width)
{
    char text[400];
    for (int decimals = 2; decimals >= 0; decimals--) {
        if (snprintf(text, sizeof text, "%*.*f", width, decimals, value) <= width) {
            printf("  %s", text);
            return;
        }
    }
    printf("  %*.*e", width, width > 6, value);
}

void cm_perf_print_line(const struct cm_perf *perf)
{
    const struct cm_perf_line *line = &perf->line;
    printf("%12" PRId64 "  %12" PRId64 "  %8s  %6s  %6d", line->size, line->count, line->type,
           line->op, line->root);
    for (const struct cm_perf_half *half = line->halves; half < line->halves + 2; half++) {
        print_figure(half->time_s * 1e6, 7);
        print_figure(half->bytes_per_s / 1e9, 6);
        print_figure(half->busbw_bytes_per_s / 1e9, 6);
        if (isnan(half->wrong))
            printf("    N/A");
        else
            printf("  %6g", half->wrong);
    }
    if (perf->flags.timestamps)
        printf("%21s", cm_perf_now().text);
    putchar('\n');
    fflush(stdout);
}

double cm_perf_mean_busbw(const struct cm_perf *perf)
{
    return perf->busbw_sum / perf->halves / 1e9;
}

bool cm_perf_is_fast_enough(const struct cm_perf *perf)
{
    return !(cm_perf_mean_busbw(perf) < SHARE_NEEDED * perf->least_busbw);
}

/* Parsers take the mean's leading digits, so it never has an exponent. */
void cm_perf_print_footer(const struct cm_perf *perf)
{
    double mean = cm_perf_mean_busbw(perf);
    printf("# Out of bounds values : %.0f %s\n", perf->failed_checks,
           perf->failed_checks ? "FAILED" : "OK");
    printf(mean > 0 && mean < 1e-4 ? "# Avg bus bandwidth    : %.12f"
                                   : "# Avg bus bandwidth    : %g",
           mean);
    printf(" %s\n", isnan(perf->least_busbw) ? "" : cm_perf_is_fast_enough(perf) ? "OK" : "FAILED");
    printf("#\n# Collective test concluded: %s_perf\n#\n\n", perf->flags.collective->name);
    fflush(stdout);
}
