/* The ranks form a grid that wraps round, so each has 26 neighbours, of which some may be one. */
#include "config.h"

#include "collectives/fabric/halo.h"

#include "collectives/fabric/messages.h"

#include <math.h>

enum { PACK, DATATYPE };
static const char *const method_names[] = {"pack", "datatype", NULL};

/* These keep a piece below 2^31 cells. */
enum { LONGEST_SIDE = 8192, WIDEST = 16 };

static const struct cm_param params[] = {
    {"method", CM_CHOICE, "pack,datatype", "pack", "our own kernels, or MPI's derived datatypes",
     method_names},
    {"dtype", CM_CHOICE, "fp64", .help = "element type", .choices = cm_dtype_names,
     .excluded = ~(1u << CM_FP64 | 1u << CM_FP32)},
    {"nx", CM_NUMBER, "128", "256", "cells of each rank's block along x, which runs fastest",
     .min = 1, .max = LONGEST_SIDE},
    {"ny", CM_NUMBER, "=nx", .help = "along y", .min = 1, .max = LONGEST_SIDE},
    {"nz", CM_NUMBER, "=nx", .help = "along z", .min = 1, .max = LONGEST_SIDE},
    {"width", CM_NUMBER, "1", .help = "layers of ghost cells", .min = 1, .max = WIDEST},
    CM_COMM_PARAM,
    CM_GROUP_PARAM,
    {0},
};

static void (*const packers[CM_BACKEND_COUNT])(struct cm_stream *, const struct cm_packing *) = {
    [CM_CPU] = cm_halo_pack_cpu,
#ifdef HAVE_CUDA
    [CM_CUDA] = cm_halo_pack_cuda,
#endif
};

struct state {
    struct cm_block block;
    int grid[CM_AXES], neighbours[CM_DIRECTIONS];
    struct cm_buffer *field, *sent, *received; /* the last two only for packing */
    struct cm_halo_types *types;
    double *plane; /* on the host, for verifying */
};

/* The most nearly cubic. It is longest along z, whose faces are the easiest to pack. */
static void choose_grid(int ranks, int *grid)
{
    int64_t least = INT64_MAX;
    for (int64_t x = 1; x * x * x <= ranks; x++) {
        for (int64_t y = x; ranks % x == 0 && x * y * y <= ranks; y++) {
            int64_t z = ranks / (x * y);
            if (x * y * z == ranks && x + y + z < least) {
                least = x + y + z;
                memcpy(grid, (int[]){(int)x, (int)y, (int)z}, CM_AXES * sizeof *grid);
            }
        }
    }
}

static int rank_beyond(const int *grid, int rank, const int *steps)
{
    int found = 0;
    for (int axis = 0, stride = 1; axis < CM_AXES; stride *= grid[axis++])
        found += (rank / stride % grid[axis] + steps[axis] + grid[axis]) % grid[axis] * stride;
    return found;
}

static struct cm_pattern field_of(const struct cm_case *c, int rank)
{
    return cm_pattern(c, CM_UNIFORM, cm_param(c, "dtype"), rank);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_block *b = &s->block;
    enum cm_dtype dtype = cm_param(c, "dtype");
    *b = (struct cm_block){(int)cm_param(c, "nx"), (int)cm_param(c, "ny"), (int)cm_param(c, "nz"),
                           (int)cm_param(c, "width")};
    if (b->width > b->nx || b->width > b->ny || b->width > b->nz)
        cm_refuse(c, "width must not be more than nx, ny or nz: a halo comes from the next rank");
    if (!cm_choose_comm(c, NULL))
        return;
    bool packs = cm_param(c, "method") == PACK;
    if (!packs && c->info->backend == CM_CUDA && strcmp(c->impl->name, "mpi_cuda") != 0)
        cm_skip(c, "on GPUs method=datatype needs comm=mpi, and an MPI that is CUDA-aware");

    choose_grid(c->ranks, s->grid);
    int64_t cells = 0, leaving = 0;
    for (int d = 0; d < CM_DIRECTIONS; d++) {
        struct cm_piece piece = cm_piece_of(b, d, false);
        s->neighbours[d] =
            rank_beyond(s->grid, c->rank, (int[]){d % 3 - 1, d / 3 % 3 - 1, d / 9 - 1});
        cells += d == CM_NO_DIRECTION ? 0 : cm_piece_cells(&piece);
        leaving += s->neighbours[d] == c->rank ? 0 : cm_piece_cells(&piece);
    }
    /* The ghost cells too start with this rank's values, which are not their neighbours'. */
    s->field = cm_output(c, "field", dtype, cells + (int64_t)b->nx * b->ny * b->nz);
    cm_give(s->field, 0, s->field->count, field_of(c, c->rank));
    s->sent = packs ? cm_scratch(c, "sent", dtype, cells) : NULL;
    s->received = packs ? cm_scratch(c, "received", dtype, cells) : NULL;
    c->work = (struct cm_work){0, (double)cells * cm_dtype_size(dtype), dtype,
                               (double)leaving / (double)cells};
    cm_metric(c, "ranks_x", s->grid[0]);
    cm_metric(c, "ranks_y", s->grid[1]);
    cm_metric(c, "ranks_z", s->grid[2]);
}

static void pack(struct cm_case *c, bool unpack)
{
    const struct state *s = c->state;
    struct cm_packing call = {s->block, cm_dtype_size(s->field->dtype), unpack,
                              cm_at(c, s->field, 0), cm_at(c, unpack ? s->received : s->sent, 0)};
    packers[c->info->backend](c->stream, &call);
}

static int64_t plane_cells(const struct cm_block *b)
{
    return (int64_t)(b->nx + 2 * b->width) * (b->ny + 2 * b->width);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    s->plane = cm_host_alloc(c, plane_cells(&s->block), sizeof *s->plane);
    if (!s->sent) {
        s->types = cm_halo_types_new(c, &s->block, s->field->dtype, s->neighbours);
        return;
    }
    /* A kernel's first launch loads it, which can wait for ever behind a transfer in flight. */
    pack(c, false);
    pack(c, true);
}

static struct cm_transfer transfer(const struct cm_case *c, int direction, bool receive)
{
    const struct state *s = c->state;
    struct cm_piece piece = cm_piece_of(&s->block, direction, receive);
    return (struct cm_transfer){receive ? CM_RECEIVE : CM_SEND,
                                s->neighbours[receive ? CM_DIRECTIONS - 1 - direction : direction],
                                cm_at(c, receive ? s->received : s->sent, piece.packed_at),
                                cm_piece_cells(&piece) * cm_dtype_size(s->field->dtype)};
}

/* Both ends take the directions in order, so several pieces between two ranks match up. */
static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    if (s->types) {
        cm_halo_types_exchange(c, s->types, cm_at(c, s->field, 0));
        return;
    }
    struct cm_transfer transfers[2 * CM_DIRECTIONS];
    int count = 0;
    for (int direction = 0; direction < CM_DIRECTIONS; direction++) {
        if (direction != CM_NO_DIRECTION) {
            transfers[count++] = transfer(c, direction, false);
            transfers[count++] = transfer(c, direction, true);
        }
    }
    pack(c, false);
    cm_exchange(c, transfers, count);
    pack(c, true);
}

/* -1, 0 or 1: whose cell this is along an axis. */
static int step_to_owner(int at, int cells, int width)
{
    return (at >= width + cells) - (at < width);
}

/* A cell is worked out from where it lies, with no use of the pieces. */
static void verify_row(struct cm_case *c, const struct cm_pattern *fields, int y, int z,
                       const double *found)
{
    const struct state *s = c->state;
    const struct cm_block *b = &s->block;
    int64_t row = b->nx + 2 * b->width, plane = plane_cells(b);
    int dy = step_to_owner(y, b->ny, b->width), dz = step_to_owner(z, b->nz, b->width);
    for (int x = 0; x < row; x++) {
        int dx = step_to_owner(x, b->nx, b->width);
        int64_t owners = (z - dz * b->nz) * plane + (y - dy * b->ny) * row + (x - dx * b->nx);
        double expected = cm_pattern_value(&fields[9 * (dz + 1) + 3 * (dy + 1) + dx + 1], owners);
        if (found[x] != expected) {
            cm_wrong(c, s->field, z * plane + y * row + x, expected, found[x]);
            cm_error_norms(c, fabs((found[x] - expected) / expected), 0);
            return;
        }
    }
}

/* Exact, on every cell of the block as well as its ghosts, so any wrong bit is seen. */
static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    const struct cm_block *b = &s->block;
    struct cm_pattern fields[CM_DIRECTIONS];
    for (int direction = 0; direction < CM_DIRECTIONS; direction++)
        fields[direction] = field_of(c, s->neighbours[direction]);
    cm_error_norms(c, 0, 0);
    for (int z = 0; z < b->nz + 2 * b->width; z++) {
        cm_read(c, s->field, z * plane_cells(b), plane_cells(b), s->plane);
        for (int y = 0; y < b->ny + 2 * b->width; y++)
            verify_row(c, fields, y, z, s->plane + (int64_t)y * (b->nx + 2 * b->width));
    }
}

const struct cm_workload cm_halo_workload = {
    .name = "halo",
    .summary = "a 3D block's ghost cells, exchanged with 26 neighbours",
    .params = params,
    .division = &cm_by_group,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    CM_FABRIC_WORKLOAD,
};
