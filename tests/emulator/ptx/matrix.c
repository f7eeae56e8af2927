/* ldmatrix, stmatrix and mma. They see a matrix as 8x8 tiles of 16-bit elements, one register a
 * tile: lane l holds row l / 4, and in it the columns 2 * (l % 4) and the next. */
#include "tests/emulator/ptx/access.h"
#include "tests/emulator/ptx/counters.h"
#include "tests/emulator/ptx/product.h"

#include <math.h>

enum { TILE = 8 };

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
static void resolve_rows(struct warp *warp, const struct instruction *in, int operand,
                         enum access access, unsigned char *rows[LANES])
{
    require_whole_warp(warp, in);
    struct request request = {.space = in->space,
                              .access = access,
                              .lanes = ALL_LANES >> (LANES - TILE * in->vector),
                              .bytes = TILE * sizeof(uint16_t),
                              .bases = operand_lanes(warp, in, operand),
                              .offset = in->operands[operand].offset};
    resolve_request(warp, in, &request, rows);
}

static void run_load_matrix(struct warp *warp, const struct instruction *in)
{
    unsigned char *all_rows[LANES];
    resolve_rows(warp, in, 1, ACCESS_READ, all_rows);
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

static void run_store_matrix(struct warp *warp, const struct instruction *in)
{
    unsigned char *all_rows[LANES];
    resolve_rows(warp, in, 0, ACCESS_WRITE, all_rows);
    bool transposes = in->flags & FLAG_TRANSPOSE;
    for (int tile = 0; tile < in->vector; tile++) {
        unsigned char *const *rows = &all_rows[TILE * tile];
        const uint64_t *from = element_lanes(warp, in, 1, tile);
        for (unsigned i = 0; i < TILE * TILE; i++) {
            unsigned row = i / TILE, column = i % TILE;
            uint16_t element = (uint16_t)(from[i / 2] >> i % 2 * 16);
            memcpy(transposes ? rows[column] + row * sizeof element
                              : rows[row] + column * sizeof element,
                   &element, sizeof element);
        }
    }
}

static void run_matrix_product(struct warp *warp, const struct instruction *in)
{
    require_whole_warp(warp, in);
    uint32_t lines[PRODUCT_ROWS][DEPTH_BYTES / sizeof(uint32_t)];
    struct factor a, b;
    lines_from_registers(lines, PRODUCT_ROWS, warp, &in->operands[1]);
    widen_factor(&a, in->source_format, lines, PRODUCT_ROWS);
    lines_from_registers(lines, PRODUCT_COLUMNS, warp, &in->operands[2]);
    widen_factor(&b, in->third_format, lines, PRODUCT_COLUMNS);

    uint64_t *c[SUM_REGISTERS], *d[SUM_REGISTERS];
    for (int i = 0; i < SUM_REGISTERS; i++) {
        d[i] = element_lanes(warp, in, 0, i);
        c[i] = element_lanes(warp, in, 3, i);
    }
    multiply_factors(d, &a, &b, c, in->format.type);
    warp->cluster->result.cost += MATRIX_PRODUCT_COST;
}

/* A register holds one element where the other types have a word, so a tile is 4 deep. */
static void run_double_product(struct warp *warp, const struct instruction *in)
{
    require_whole_warp(warp, in);
    int halves = in->operands[0].count / 2, steps = in->operands[2].count;
    uint64_t sums[SUM_REGISTERS][LANES];
    for (int i = 0; i < 2 * halves; i++) {
        for (int lane = 0; lane < LANES; lane++) {
            int row = lane / 4, column = lane % 4 * 2 + i % 2;
            double sum = float_value(TYPE_F64, element_lanes(warp, in, 3, i)[lane]);
            for (int k = 0; k < 4 * steps; k++) {
                uint64_t a = element_lanes(warp, in, 1, k / 4 * halves + i / 2)[4 * row + k % 4];
                uint64_t b = element_lanes(warp, in, 2, k / 4)[4 * column + k % 4];
                sum = fma(float_value(TYPE_F64, a), float_value(TYPE_F64, b), sum);
            }
            sums[i][lane] = float_bits(TYPE_F64, sum, ROUND_NEAREST);
        }
    }
    for (int i = 0; i < 2 * halves; i++)
        write_active(warp, element_lanes(warp, in, 0, i), sums[i]);
    warp->cluster->result.cost += MATRIX_PRODUCT_COST;
}

/* Not so sums in f16, nor the shapes of half the depth. */
static bool is_full_product(const struct instruction *in)
{
    return in->format.bits == 32 && in->operands[0].count == 4 && in->operands[1].count == 4 &&
           in->operands[2].count == 2 && in->operands[3].count == 4;
}

static const char tile_modifiers[] = "x1 x2 x4 trans shared shared::cta";

const struct opcode matrix_opcodes[] = {
    {"ldmatrix.sync.aligned.m8n8.b16", 0, tile_modifiers, run_load_matrix, .gathering = GATHER_WARP,
     .listed = true},
    {"stmatrix.sync.aligned.m8n8.b16", 0, tile_modifiers, run_store_matrix,
     .gathering = GATHER_WARP, .listed = true},
    {"mma.sync.aligned.row.col", TYPE_F64, "m8n8k4 m16n8k4 m16n8k8 m16n8k16", run_double_product,
     .gathering = GATHER_WARP, .listed = true},
    {"mma.sync.aligned.row.col", TYPE_F16 | TYPE_BF16 | TYPE_TF32 | TYPES_FP8 | TYPE_F32,
     "m16n8k8 m16n8k16 m16n8k32", run_matrix_product, .accepts = is_full_product,
     .gathering = GATHER_WARP, .listed = true},
    {"mma.sync.aligned.row.col.m16n8k32", TYPE_SIGNED | TYPE_UNSIGNED, "", run_matrix_product,
     .accepts = is_full_product, .gathering = GATHER_WARP, .listed = true},
    {0},
};
