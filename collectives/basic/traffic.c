#include "collectives/basic/traffic.h"

#include <math.h>
#include <stdlib.h>

#define BLANKS " \t\r\v\f"

static int64_t rounded_down(double bytes)
{
    return bytes < 0x1p63 ? (int64_t)bytes / 16 * 16 : INT64_MAX;
}

static int64_t sum_of(int64_t x, int64_t y)
{
    return x > INT64_MAX - y ? INT64_MAX : x + y;
}

static void find_busiest(struct cm_traffic *traffic)
{
    /* Generated traffic looks the same from every rank. */
    for (int rank = 0; rank < (traffic->is_matrix ? traffic->ranks : 1); rank++) {
        int64_t sent = 0, received = 0;
        for (int peer = 0; peer < traffic->ranks; peer++) {
            sent = sum_of(sent, cm_traffic_between(traffic, rank, peer));
            received = sum_of(received, cm_traffic_between(traffic, peer, rank));
        }
        traffic->most_sent = sent > traffic->most_sent ? sent : traffic->most_sent;
        traffic->most_received =
            received > traffic->most_received ? received : traffic->most_received;
    }
}

bool cm_generate_traffic(struct cm_case *c, enum cm_traffic_kind kind, int64_t total, double spread,
                         struct cm_traffic *traffic)
{
    int ranks = c->ranks, sparse_peers = 0;
    *traffic = (struct cm_traffic){ranks, false, cm_host_alloc(c, ranks, sizeof(int64_t))};
    if (!traffic->bytes)
        return false;
    while (INT64_C(1) << sparse_peers < ranks)
        sparse_peers++;
    double even = (double)total / ranks, all_distances = ranks * (ranks - 1.0) / 2;
    for (int distance = 0; distance < ranks; distance++) {
        double bytes = even;
        if (kind == CM_SKEWED_TRAFFIC && ranks > 1)
            bytes = (1 - spread) * even + spread * (distance * (double)total / all_distances);
        else if (kind == CM_SPARSE_TRAFFIC)
            bytes = distance && !(distance & (distance - 1)) ? (double)total / sparse_peers : 0;
        traffic->bytes[distance] = rounded_down(bytes);
    }
    find_busiest(traffic);
    return true;
}

/* Reads a line's numbers, and keeps the first `room` of them. Gives their count, or -1. */
static int64_t read_row(const char **text, double scale, int64_t *row, int room,
                        struct cm_error *error)
{
    int64_t count = 0;
    const char *at = *text + strspn(*text, BLANKS);
    for (; *at && *at != '\n'; at += strspn(at, BLANKS), count++) {
        size_t length = strcspn(at, BLANKS "\n");
        char *end;
        double bytes = strtod(at, &end);
        if (end != at + length || !(bytes >= 0 && isfinite(bytes))) {
            cm_error_set(error, "'%.*s' is not a number of bytes", length < 40 ? (int)length : 40,
                         at);
            return -1;
        }
        if (count < room)
            row[count] = rounded_down(bytes * scale);
        at = end;
    }
    *text = at + (*at == '\n');
    return count;
}

/* The matrix's side, or 0 and the case is refused. */
static int64_t read_rows(struct cm_case *c, const struct cm_text_file *file, double scale,
                         int64_t *kept)
{
    int64_t rows = 0, side = 0;
    const char *text = file->text;
    for (int line = 1; *text; line++) {
        struct cm_error error = {0};
        bool keep = kept && rows < c->ranks;
        int64_t count = read_row(&text, scale, keep ? kept + rows * c->ranks : NULL,
                                 keep ? c->ranks : 0, &error);
        if (count > 0 && side && count != side)
            cm_error_set(&error, "the row has %lld numbers, and the first has %lld",
                         (long long)count, (long long)side);
        if (cm_error_is_set(&error)) {
            cm_refuse(c, "%s:%d: %s", file->path, line, error.text);
            return 0;
        }
        side = side ? side : count;
        rows += count > 0;
    }
    if (rows == 0)
        cm_refuse(c, "%s has no numbers", file->path);
    else if (rows != side)
        cm_refuse(c, "%s is not square: it has %lld rows of %lld", file->path, (long long)rows,
                  (long long)side);
    return rows == side ? side : 0;
}

bool cm_read_traffic(struct cm_case *c, const struct cm_text_file *file, double scale,
                     struct cm_traffic *traffic)
{
    int64_t side = read_rows(c, file, scale, NULL);
    if (side && side < c->ranks)
        cm_skip(c, "%s is for at most %lld ranks, not %d", file->path, (long long)side, c->ranks);
    if (side < c->ranks)
        return false;
    *traffic = (struct cm_traffic){c->ranks, true,
                                   cm_host_alloc(c, (size_t)c->ranks * c->ranks, sizeof(int64_t))};
    if (!traffic->bytes)
        return false;
    read_rows(c, file, scale, traffic->bytes);
    find_busiest(traffic);
    return true;
}
