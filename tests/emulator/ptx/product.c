#include "tests/emulator/ptx/product.h"

enum { TILE_LINES = 8, TILE_WORDS = 4, LINE_WORDS = DEPTH_BYTES / sizeof(uint32_t) };

typedef float quad __attribute__((vector_size(4 * sizeof(float))));

static float tf32_value(uint64_t bits)
{
    return f32_value(bits & TF32_BITS);
}

static float s8_value(uint64_t bits)
{
    return (int8_t)bits;
}

static float u8_value(uint64_t bits)
{
    return (uint8_t)bits;
}

static inline __attribute__((always_inline)) void widen_each(float *restrict to,
                                                             const unsigned char *restrict from,
                                                             size_t count, size_t bytes,
                                                             float (*value)(uint64_t bits))
{
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        uint16_t half;
        if (bytes == sizeof word)
            memcpy(&word, from + i * bytes, sizeof word);
        if (bytes == sizeof half)
            memcpy(&half, from + i * bytes, sizeof half);
        to[i] = value(bytes == sizeof word ? word : bytes == sizeof half ? half : from[i]);
    }
}

void widen_factor(struct factor *factor, struct format format, const void *lines, unsigned count)
{
    factor->depth = DEPTH_BYTES * 8 / format.bits;
    size_t elements = (size_t)count * factor->depth;
    if (format.type == TYPE_BF16)
        widen_each(factor->values, lines, elements, 2, bf16_value);
    else if (format.type == TYPE_F16)
        widen_each(factor->values, lines, elements, 2, f16_value);
    else if (format.type == TYPE_TF32)
        widen_each(factor->values, lines, elements, 4, tf32_value);
    else if (format.type == TYPE_E4M3)
        widen_each(factor->values, lines, elements, 1, e4m3_value);
    else if (format.type == TYPE_E5M2)
        widen_each(factor->values, lines, elements, 1, e5m2_value);
    else if (format.type == TYPE_SIGNED)
        widen_each(factor->values, lines, elements, 1, s8_value);
    else
        widen_each(factor->values, lines, elements, 1, u8_value);
}

void lines_from_registers(void *lines, unsigned count, const struct warp *warp,
                          const struct operand *operand)
{
    uint32_t(*words)[LINE_WORDS] = lines;
    unsigned tiles_down = count / TILE_LINES;
    for (unsigned tile = 0; tile < operand->count; tile++) {
        const uint64_t *lanes = warp->slots[operand->slots[tile]];
        unsigned line = tile % tiles_down * TILE_LINES, word = tile / tiles_down * TILE_WORDS;
        for (unsigned down = 0; down < TILE_LINES; down++)
            for (unsigned across = 0; across < TILE_WORDS; across++)
                words[line + down][word + across] = (uint32_t)lanes[down * TILE_WORDS + across];
    }
}

/* A quad holds the even or the odd columns of a row, as four lanes of a register do. */
static void multiply_rows(float even[LANES], float odd[LANES], const float *rows, unsigned depth,
                          const quad (*b)[2])
{
    enum { TOGETHER = 4 };
    for (unsigned first = 0; first < TILE_LINES; first += TOGETHER) {
        quad sums[2][TOGETHER] = {0};
        for (unsigned k = 0; k < depth; k++) {
#pragma GCC unroll 4
            for (unsigned row = 0; row < TOGETHER; row++) {
                sums[0][row] += rows[(first + row) * depth + k] * b[k][0];
                sums[1][row] += rows[(first + row) * depth + k] * b[k][1];
            }
        }
        memcpy(&even[4 * first], sums[0], sizeof sums[0]);
        memcpy(&odd[4 * first], sums[1], sizeof sums[1]);
    }
}

/* A float holds a sum of 32 products of bytes exactly. */
void multiply_factors(uint64_t *const d[SUM_REGISTERS], const struct factor *a,
                      const struct factor *b, uint64_t *const c[SUM_REGISTERS], enum type sum_type)
{
    unsigned depth = a->depth;
    quad columns[DEPTH_BYTES][2];
    for (unsigned k = 0; k < depth; k++) {
        for (unsigned odd = 0; odd < 2; odd++) {
            const float *from = &b->values[odd * depth + k];
            columns[k][odd] = (quad){from[0], from[2 * depth], from[4 * depth], from[6 * depth]};
        }
    }
    float products[SUM_REGISTERS][LANES];
    multiply_rows(products[0], products[1], a->values, depth, columns);
    multiply_rows(products[2], products[3], &a->values[TILE_LINES * depth], depth, columns);

    uint32_t sums[SUM_REGISTERS][LANES];
    for (int i = 0; i < SUM_REGISTERS; i++)
        for (int lane = 0; lane < LANES; lane++)
            sums[i][lane] = (uint32_t)c[i][lane];
    for (int i = 0; i < SUM_REGISTERS; i++) {
        if (sum_type == TYPE_F32)
            for (int lane = 0; lane < LANES; lane++)
                d[i][lane] = f32_bits(f32_value(sums[i][lane]) + products[i][lane]);
        else
            for (int lane = 0; lane < LANES; lane++)
                d[i][lane] = sums[i][lane] + (uint32_t)(int32_t)products[i][lane];
    }
}
