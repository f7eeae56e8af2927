#include "config.h"

#include "src/perf/flags.h"

#include "src/cluster/placement.h"
#include "src/support/help.h"
#include "src/support/text.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { BACKEND = 256, SHARE_DEVICE };
enum { MOST = 10000000 };
enum kind { COUNT, SIZE, TYPE, OP, ROOT, OTHER };

#define AT(member) offsetof(struct cm_perf_flags, member)

/* Those after -h are refused unless they have their defaults. */
static const struct flag {
    int letter;
    enum kind kind;
    const char *name;
    size_t offset;
    int64_t usual, least, most;
    const char *help;
} table[] = {
    {'b', SIZE, "minbytes", AT(least_bytes), 32 << 20, .help = "the first size (default: 32M)"},
    {'e', SIZE, "maxbytes", AT(most_bytes), 32 << 20, .help = "the last size (default: 32M)"},
    {'i', SIZE, "stepbytes", AT(step_bytes), 1 << 20, .help = "added to each size (default: 1M)"},
    {'f', COUNT, "stepfactor", AT(step_factor), 1, 0, MOST, "multiplies each size, if above 1"},
    {'n', COUNT, "iters", AT(iterations), 20, 1, MOST, "timed iterations (default: 20)"},
    {'w', COUNT, "warmup_iters", AT(warmup), 1, 0, MOST, "untimed ones before them (default: 1)"},
    {'N', COUNT, "run_cycles", AT(cycles), 1, 0, MOST,
     "how often the sizes are gone through (default: 1)"},
    {'c', COUNT, "check", AT(checks), 1, 0, MOST, "0: check nothing (default: 1)"},
    {'d', TYPE, "datatype", AT(type), 7, .help = "the elements' type (default: float)"},
    {'o', OP, "op", AT(op), 0, .help = "the reduction (default: sum)"},
    {'r', ROOT, "root", AT(root), 0, -1, INT32_MAX, "a rank, or all (default: 0)"},
    {'z', COUNT, "blocking", AT(blocking), 0, 0, 3, "3: an untimed barrier before each iteration"},
    {'G', COUNT, "cudagraph", AT(graph_launches), 0, 0, MOST,
     "launch the iterations as a CUDA graph, so many times"},
    {'R', COUNT, "local_register", AT(registration), 0, 0, 2,
     "register the buffers: 1 locally, 2 as symmetric windows"},
    {'a', COUNT, "average", AT(average), 1, 0, 3,
     "the time is 0: rank 0's, 1: the mean, 2: the least, 3: the most (default: 1)"},
    {'T', COUNT, "timeout", AT(timeout_s), 0, 0, MOST, "seconds without progress that end the job"},
    {'S', COUNT, "report_timestamps", AT(timestamps), 0, 0, 1, "1: end each row with the time"},
    {'J', OTHER, "output_file", .help = "also write JSON, to a new file NAME.json"},
    {BACKEND, OTHER, "backend", .help = "as in `run`; not a flag of nccl-tests"},
    {SHARE_DEVICE, OTHER, "share-device", .help = "let ranks share a GPU; nor is this"},
    {'h', OTHER, "help"},
    {'t', COUNT, "nthreads", AT(threads), 1, 1, 1024},
    {'g', COUNT, "ngpus", AT(gpus), 1, 1, 1024},
    {'m', COUNT, "agg_iters", AT(aggregated), 1, 1, MOST},
    {'p', COUNT, "parallel_init", AT(parallel_init), 0, 0, 1},
    {'y', COUNT, "stream_null", AT(null_stream), 0, 0, 1},
    {'C', COUNT, "report_cputime", AT(cpu_time), 0, 0, 1},
    {'x', COUNT, "cta_policy", AT(cta_policy), -1, 0, 3},
    {'D', COUNT, "device_implementation", AT(device_kernel), 0, 0, MOST},
    {'V', COUNT, "device_cta_count", AT(device_ctas), 16, 1, 128},
    {'M', COUNT, "memory", AT(memory), 0, 0, 1},
    {'u', COUNT, "unalign", AT(unalign), 0, 0, MOST},
    {'I', COUNT, "per_iter_timing", AT(per_iteration), 0, 0, 1},
    {'K', COUNT, "per_iter_skip", AT(skipped), 0, 0, MOST},
};
enum { FLAGS = CM_LENGTH(table) };

static const struct flag *find_flag(int letter)
{
    for (const struct flag *flag = table; flag < table + FLAGS; flag++)
        if (flag->letter == letter)
            return flag;
    return NULL;
}

const char *cm_perf_flag_name(int letter, char name[32])
{
    if (letter < BACKEND)
        snprintf(name, 32, "-%c", letter);
    else
        snprintf(name, 32, "--%s", find_flag(letter)->name);
    return name;
}

static bool takes_value(const struct flag *flag)
{
    return flag->letter != 'h' && flag->letter != SHARE_DEVICE;
}

/* What the help calls a flag's value. */
static const char *value_name(const struct flag *flag, char *text, size_t size)
{
    if (flag->kind != TYPE && flag->kind != OP)
        return !takes_value(flag)        ? NULL
               : flag->letter == BACKEND ? "auto|cuda|cpu"
               : flag->letter == 'J'     ? "FILE"
               : flag->kind == SIZE      ? "SIZE"
                                         : "N";
    size_t used = 0;
    for (const char *const *name = flag->kind == TYPE ? cm_nccl_types : cm_nccl_ops; *name; name++)
        used += snprintf(text + used, size - used, "%s|", *name);
    snprintf(text + used, size - used, "all");
    return text;
}

void cm_perf_print_help(void)
{
    char text[256];
    for (const struct flag *flag = table; flag->help; flag++)
        cm_print_option(flag->letter < BACKEND ? flag->letter : 0, flag->name,
                        value_name(flag, text, sizeof text), flag->help);
}

/* As there, 1.5G and 1GB are sizes; but 1Gx, of which it reads the G, is not. */
static bool read_size(const char *text, int64_t *bytes, struct cm_error *error)
{
    static const char letters[] = "KkMmGg";
    char *end;
    double size = strtod(text, &end);
    const char *suffix = end + strspn(end, " "),
               *letter = *suffix ? strchr(letters, *suffix) : NULL;
    if (letter)
        size = ldexp(size, 10 * (1 + (int)(letter - letters) / 2));
    bool ends = letter ? !suffix[1] || !strcasecmp(suffix + 1, "B") || !strcasecmp(suffix + 1, "iB")
                       : !*suffix;
    if (end == text || !ends || !(size >= 0 && size < 0x1p60))
        return cm_error_set(error, "'%.60s' is not a size such as 4096, 64K, 1.5M or 8G", text);
    *bytes = (int64_t)size;
    return true;
}

static bool read_count(const struct flag *flag, const char *text, int64_t *count,
                       struct cm_error *error)
{
    char *end;
    errno = 0;
    *count = strtoll(text, &end, 0);
    return (end > text && !*end && !errno && *count >= flag->least && *count <= flag->most) ||
           cm_error_set(error,
                        "must be a whole number from %" PRId64 " to %" PRId64 ", not '%.60s'",
                        flag->least, flag->most, text);
}

static bool read_name(const char *what, const char *text, const char *const *names, int64_t *index,
                      struct cm_error *error)
{
    *index = cm_find_name(text, names);
    return *index >= 0 || cm_unknown_name(error, what, text, names);
}

static bool read_other(int letter, const char *text, struct cm_perf_flags *flags,
                       struct cm_error *error)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", NULL};
    int64_t backend;
    flags->help |= letter == 'h';
    flags->share_device |= letter == SHARE_DEVICE;
    if (letter == BACKEND && read_name("back end", text, backends, &backend, error))
        flags->backend = CM_AUTO_BACKEND + (int)backend;
    if (letter == 'J') {
        const char *suffix = strrchr(flags->json_path = text, '.');
        if (!suffix || strcasecmp(suffix, ".json") != 0)
            cm_error_set(error, "only JSON is written, so the name must end in .json");
    }
    return !cm_error_is_set(error);
}

static bool read_value(const struct flag *flag, const char *text, struct cm_perf_flags *flags,
                       struct cm_error *error)
{
    if (flag->kind == OTHER)
        return read_other(flag->letter, text, flags, error);
    int64_t *value = (int64_t *)((char *)flags + flag->offset);
    if (flag->kind >= TYPE && strcmp(text, "all") == 0) {
        *value = CM_PERF_ALL;
        return true;
    }
    return flag->kind == SIZE   ? read_size(text, value, error)
           : flag->kind == TYPE ? read_name("type", text, cm_nccl_types, value, error)
           : flag->kind == OP   ? read_name("operator", text, cm_nccl_ops, value, error)
                                : read_count(flag, text, value, error);
}

static bool read_collective(const char *word, struct cm_perf_flags *flags, struct cm_error *error)
{
    const char *names[32] = {NULL};
    for (int i = 0; cm_nccl_tests[i].name; i++)
        names[i] = cm_nccl_tests[i].name;
    if (flags->collective)
        return cm_error_set(error, "'%.60s' is not a flag, nor the value of one", word);
    flags->collective = cm_find_nccl_test(word);
    return flags->collective || cm_unknown_name(error, "collective", word, names);
}

/* Gives the status. `word` is what getopt_long last looked at. */
static int read_one(int letter, const char *word, struct cm_perf_flags *flags,
                    struct cm_error *error)
{
    char name[32];
    const struct flag *flag = find_flag(letter);
    if (letter == 1)
        read_collective(optarg, flags, error);
    else if (letter == ':')
        cm_error_set(error, "%.60s needs a value", word);
    else if (!flag)
        cm_error_set(error, "unknown or ambiguous flag '%.60s'; -h lists them",
                     optopt > 0 && optopt < BACKEND ? cm_perf_flag_name(optopt, name) : word);
    else if (!read_value(flag, optarg, flags, error))
        cm_error_prefix(error, "%s", cm_perf_flag_name(letter, name));
    if (flag)
        flags->given[flags->given_count++] = (struct cm_given_flag){letter, optarg};
    return !cm_error_is_set(error)      ? CM_PERF_OK
           : flag && flag->kind == SIZE ? CM_PERF_BAD_SIZE
                                        : CM_PERF_USAGE;
}

static int check_together(const struct cm_perf_flags *flags, struct cm_error *error)
{
    bool multiplies = flags->step_factor > 1;
    if (flags->least_bytes > flags->most_bytes)
        cm_error_set(error, "-b is %s, which is more than -e, %s",
                     cm_size_word(flags->least_bytes).text, cm_size_word(flags->most_bytes).text);
    else if (flags->least_bytes < flags->most_bytes &&
             !(multiplies ? flags->least_bytes : flags->step_bytes))
        cm_error_set(error, "with %s the size never grows", multiplies ? "-b 0 and -f" : "-i 0");
    if (cm_error_is_set(error))
        return CM_PERF_BAD_SIZE;
    if (!flags->collective)
        cm_error_set(error, "perf needs a collective, as in 'clustermark perf all_reduce -e 1G'");
    if (flags->blocking && flags->graph_launches)
        cm_error_set(error, "-z waits between iterations, and -G puts them in one graph; give one");
    return cm_error_is_set(error) ? CM_PERF_USAGE : CM_PERF_OK;
}

int cm_perf_read_flags(int argc, char **argv, struct cm_perf_flags *flags, struct cm_error *error)
{
    struct option options[FLAGS + 1] = {{0}};
    char letters[2 * FLAGS + 3] = "-:";
    size_t most_given = 0;
    for (int i = 0; i < argc; i++)
        most_given += strlen(argv[i]);
    *flags = (struct cm_perf_flags){.backend = CM_AUTO_BACKEND,
                                    .given = cm_allocate(most_given, sizeof *flags->given)};
    for (int i = 0; i < FLAGS; i++) {
        const struct flag *flag = &table[i];
        options[i] = (struct option){flag->name, takes_value(flag), NULL, flag->letter};
        if (flag->letter < BACKEND)
            sprintf(letters + strlen(letters), "%c%s", flag->letter, takes_value(flag) ? ":" : "");
        if (flag->kind != OTHER)
            *(int64_t *)((char *)flags + flag->offset) = flag->usual;
    }
    int status = CM_PERF_OK, letter;
    opterr = optind = 0;
    while (!status && (letter = getopt_long(argc - 1, argv + 1, letters, options, NULL)) != -1)
        status = read_one(letter, argv[optind], flags, error);
    for (int i = optind + 1; !status && i < argc; i++)
        status = read_collective(argv[i], flags, error) ? CM_PERF_OK : CM_PERF_USAGE;
    return status ? status : flags->help ? CM_PERF_OK : check_together(flags, error);
}
