/* nccl-tests' environment variables. Rank 0's count, since a launcher may not pass them on. */
#include "config.h"

#include "src/perf/perf.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

char *cm_perf_variable(const struct cm_perf *perf, const char *name)
{
    const char *value = getenv(name);
    char *copy = value && *value ? cm_format("%s", value) : NULL;
    cm_team_broadcast_text(perf->runner->team, &copy);
    return copy;
}

/* A base of 0 also takes 0b101. */
static bool read_number(const char *text, int base, long *number)
{
    text += strspn(text, " \t");
    bool binary = !base && strncasecmp(text, "0b", 2) == 0;
    const char *digits = binary ? text + 2 : text;
    char *end;
    *number = strtol(digits, &end, binary ? 2 : base);
    return isxdigit((unsigned char)*digits) && end > digits && !end[strspn(end, " \t")] &&
           *number <= UINT32_MAX;
}

static bool read_split(const char *text, int rank, int *colour)
{
    static const char *const operators[] = {"AND", "&", "OR", "|", "MOD", "%", "DIV", "/"};
    for (int i = 0; i < CM_LENGTH(operators); i++) {
        long value;
        size_t length = strlen(operators[i]);
        if (strncasecmp(text, operators[i], length) != 0 ||
            !read_number(text + length, 0, &value) || (i >= 4 && !value))
            continue;
        long chosen = i < 2   ? rank & value
                      : i < 4 ? rank | value
                      : i < 6 ? rank % value
                              : rank / value;
        *colour = (int)(chosen & INT32_MAX);
        return true;
    }
    return false;
}

static bool find_colour(struct cm_perf *perf, struct cm_error *error)
{
    int rank = perf->runner->team->rank;
    char *mask = cm_perf_variable(perf, "NCCL_TESTS_SPLIT_MASK");
    char *split = cm_perf_variable(perf, "NCCL_TESTS_SPLIT");
    long bits = 0;
    if (mask && !read_number(mask, 16, &bits))
        cm_error_set(error, "NCCL_TESTS_SPLIT_MASK: '%.60s' is not a hexadecimal number", mask);
    perf->colour = (int)(rank & bits);
    if (!mask && split && !read_split(split, rank, &perf->colour))
        cm_error_set(error,
                     "NCCL_TESTS_SPLIT: '%.60s' is not AND, OR, MOD or DIV and a number, such as "
                     "'MOD 8'",
                     split);
    free(mask);
    free(split);
    return !cm_error_is_set(error);
}

/* One table can only be of groups that are alike. */
static bool form_groups(struct cm_perf *perf, struct cm_error *error)
{
    const struct cm_team *world = perf->runner->team;
    struct cm_team group = cm_team_split(world, perf->colour);
    double sizes[] = {perf->group_ranks = group.ranks, -group.ranks};
    cm_team_free(&group);
    cm_team_max(world, sizes, CM_LENGTH(sizes));
    if (sizes[0] == -sizes[1] && sizes[0] > 1)
        return true;
    cm_perf_refuse(perf, cm_perf_run_advice(perf, "For a row for each group", "group=node,rail"));
    return cm_error_set(error,
                        "the split gives groups of %.0f to %.0f ranks; they must all be of one "
                        "size, and that at least 2",
                        -sizes[1], sizes[0]);
}

/* Each rank's own, since wrappers set it for each. */
static bool check_device(struct cm_perf *perf, struct cm_error *error)
{
    const char *text = getenv("NCCL_TESTS_DEVICE");
    int device = perf->runner->placement->share.device;
    long asked;
    if (text && *text && strcmp(text, "-1") != 0 &&
        (!read_number(text, 10, &asked) || asked != device))
        cm_error_set(error, "cannot honour NCCL_TESTS_DEVICE=%.20s: rank %d on %s has device %d",
                     text, perf->runner->team->rank, cm_host_name(), device);
    if (cm_team_agree(perf->runner->team, error))
        return true;
    cm_perf_refuse(perf, cm_format("Choose each rank's GPU with CUDA_VISIBLE_DEVICES instead."));
    return false;
}

bool cm_perf_read_environment(struct cm_perf *perf, struct cm_error *error)
{
    char *least = cm_perf_variable(perf, "NCCL_TESTS_MIN_BW"), *end = "";
    perf->least_busbw = least ? strtod(least, &end) : NAN;
    if (least && (end == least || *cm_trim(end) || !isfinite(perf->least_busbw)))
        cm_error_set(error, "NCCL_TESTS_MIN_BW: '%.60s' is not a number of GB/s", least);
    free(least);
    return !cm_error_is_set(error) && find_colour(perf, error) && form_groups(perf, error) &&
           check_device(perf, error);
}
