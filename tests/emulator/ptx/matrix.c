/* ldmatrix and mma. Both see a matrix as 8x8 tiles of 16-bit elements, one register a tile: lane l
 * holds row l / 4, and in it the columns 2 * (l % 4) and the next. */
#include "tests/emulator/ptx/access.h"
#include "tests/emulator/ptx/counters.h"

enum { TILE = 8, M = 16, N = 8, K = 16 };

static void require_whole_warp(struct warp *warp, const struct instruction *in)
{
    if (warp->active != ALL_LANES)
        warp_abort(warp, in, first_lane(warp->active),
                   "all 32 lanes must take part, not only 0x%08x", warp->active);
}

static uint32_t element_at(const unsigned char *row, unsigned column)
{
    uint16_t element;
    memcpy(&element, row + column * sizeof element, sizeof element);
    return element;
}

/* Lane 8 * t + r gives the address of row r of tile t. */
static void run_load_matrix(struct warp *warp, const struct instruction *in)
{
    require_whole_warp(warp, in);
    struct request request = {.space = in->space,
                              .access = ACCESS_READ,
                              .lanes = ALL_LANES >> (LANES - TILE * in->vector),
                              .bytes = TILE * sizeof(uint16_t),
                              .bases = operand_lanes(warp, in, 1),
                              .offset = in->operands[1].offset};
    unsigned char *all_rows[LANES];
    resolve_request(warp, in, &request, all_rows);

    bool transposes = in->flags & FLAG_TRANSPOSE;
    for (int tile = 0; tile < in->vector; tile++) {
        unsigned char *const *rows = &all_rows[TILE * tile];
        uint64_t *to = element_lanes(warp, in, 0, tile);
        for (unsigned lane = 0; lane < LANES; lane++) {
            unsigned row = lane / 4, column = lane % 4 * 2;
            to[lane] = transposes
                           ? element_at(rows[column], row) | element_at(rows[column + 1], row) << 16
                           : element_at(rows[row], column) | element_at(rows[row], column + 1)
                                                                 << 16;
        }
    }
}

/* Row by row, a tile is its lanes in order. */
static void unpack_tile(float tile[TILE * TILE], const uint64_t *lanes, enum type type)
{
    if (type == TYPE_BF16) {
        for (int lane = 0; lane < LANES; lane++) {
            tile[2 * lane] = bf16_value(lanes[lane]);
            tile[2 * lane + 1] = bf16_value(lanes[lane] >> 16);
        }
        return;
    }
    for (int lane = 0; lane < LANES; lane++) {
        tile[2 * lane] = f16_value(lanes[lane]);
        tile[2 * lane + 1] = f16_value(lanes[lane] >> 16);
    }
}

/* A's registers are its upper left, lower left, upper right and lower right tiles. B's are the two
 * halves along k, each transposed. C and D have a register for each element of a pair, first in
 * the upper half and then in the lower. */
static void run_matrix_product(struct warp *warp, const struct instruction *in)
{
    require_whole_warp(warp, in);
    float a[K / TILE][M / TILE][TILE * TILE], b[K][N], sums[M][N];
    for (int tile = 0; tile < 4; tile++)
        unpack_tile(a[tile / 2][tile % 2], element_lanes(warp, in, 1, tile),
                    in->source_format.type);
    for (int tile = 0; tile < 2; tile++) {
        float transposed[TILE * TILE];
        unpack_tile(transposed, element_lanes(warp, in, 2, tile), in->source_format.type);
        for (int k = 0; k < TILE; k++)
            for (int n = 0; n < N; n++)
                b[tile * TILE + k][n] = transposed[n * TILE + k];
    }
    for (int i = 0; i < 4; i++) {
        const uint64_t *c = element_lanes(warp, in, 3, i);
        for (int lane = 0; lane < LANES; lane++)
            sums[i / 2 * TILE + lane / 4][lane % 4 * 2 + i % 2] = f32_value(c[lane]);
    }
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++) {
            float factor = a[k / TILE][m / TILE][m % TILE * TILE + k % TILE];
            for (int n = 0; n < N; n++)
                sums[m][n] += factor * b[k][n];
        }
    }
    for (int i = 0; i < 4; i++) {
        uint64_t *d = element_lanes(warp, in, 0, i);
        for (int lane = 0; lane < LANES; lane++)
            d[lane] = f32_bits(sums[i / 2 * TILE + lane / 4][lane % 4 * 2 + i % 2]);
    }
    warp->block->result.cost += MATRIX_PRODUCT_COST;
}

static bool accumulates_in_f32(const struct instruction *in)
{
    return in->format.type == TYPE_F32 && in->operands[0].count == 4 && in->operands[3].count == 4;
}

const struct opcode matrix_opcodes[] = {
    {"ldmatrix.sync.aligned.m8n8.b16", 0, "x1 x2 x4 trans shared shared::cta", run_load_matrix,
     .gathering = GATHER_WARP, .listed = true},
    {"mma.sync.aligned.m16n8k16.row.col", TYPE_F16 | TYPE_BF16 | TYPE_F32, "", run_matrix_product,
     .accepts = accumulates_in_f32, .gathering = GATHER_WARP, .listed = true},
    {0},
};
