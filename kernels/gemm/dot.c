#include "kernels/gemm/dot.h"
#include "kernels/counts.h"

#if defined __x86_64__ && __has_include(<avx512bf16intrin.h>)

#include <immintrin.h>

#define TARGET __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni,avx512bf16")))
#define INLINE TARGET static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

enum { LANES = 16, TILE_ROWS = 8, TILE_VECTORS = CM_DOT_TILE_COLUMNS / LANES, WORDS_AHEAD = 8 };

bool cm_dot_is_possible(enum cm_dtype dtype)
{
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
           (dtype == CM_INT8 ? __builtin_cpu_supports("avx512vnni")
                             : __builtin_cpu_supports("avx512bf16"));
}

static uint64_t first_bits(int64_t count)
{
    return count >= 64 ? UINT64_MAX : count > 0 ? (UINT64_C(1) << count) - 1 : 0;
}

/* Each round interleaves the halves, which turns the bits of a word's place by one. */
INLINE void transpose(__m512i rows[LANES])
{
    __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(LANES / 2));
    UNROLL
    for (int round = 0; round < 4; round++) {
        __m512i next[LANES];
        UNROLL
        for (int64_t i = 0; i < LANES / 2; i++) {
            next[2 * i] = _mm512_permutex2var_epi32(rows[i], low, rows[i + LANES / 2]);
            next[2 * i + 1] = _mm512_permutex2var_epi32(rows[i], high, rows[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = next[i];
    }
}

/* Up to 16 rows and `depth` elements of each, which become a vector for each word, zero-padded. */
struct panel {
    struct cm_dot_rows rows;
    int64_t depth;
    __m512i *to;
    int64_t to_step;
    __m512i flip; /* bits to invert */
};

INLINE void pack_along_rows(struct panel p, int size)
{
    for (int64_t done = 0; done < p.depth * size; done += 64) {
        __m512i vectors[LANES];
        uint64_t wanted = first_bits(p.depth * size - done);
        UNROLL
        for (int i = 0; i < LANES; i++)
            vectors[i] =
                i < p.rows.count
                    ? _mm512_maskz_loadu_epi8(wanted, p.rows.data + i * p.rows.row_step + done)
                    : _mm512_setzero_si512();
        transpose(vectors);
        UNROLL
        for (int i = 0; i < LANES; i++)
            p.to[(done / 4 + i) * p.to_step] = vectors[i] ^ p.flip;
    }
}

INLINE void pack_across_rows(struct panel p, int size)
{
    __mmask16 wanted = (__mmask16)first_bits(p.rows.count);
    for (int64_t done = 0; done < p.depth; p.to += p.to_step) {
        __m512i word = p.flip;
        UNROLL
        for (int place = 0; place < 32; place += 8 * size, done++) {
            if (done >= p.depth)
                continue;
            const char *from = p.rows.data + done * p.rows.k_step;
            __m512i parts = size == 1
                                ? _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(wanted, from))
                                : _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(wanted, from));
            word ^= _mm512_slli_epi32(parts, place);
        }
        *p.to = word;
    }
}

/* The part of the sums that is under way. */
struct pass {
    int64_t from, depth, words;
};

static struct cm_dot_rows panel_at(struct cm_dot_rows rows, int64_t row, int64_t from)
{
    rows.count = cm_smaller(LANES, rows.count - row);
    if (rows.count > 0)
        rows.data += row * rows.row_step + from * rows.k_step;
    return rows;
}

INLINE void pack(struct panel p, int size)
{
    if (p.rows.k_step == size)
        pack_along_rows(p, size);
    else
        pack_across_rows(p, size);
}

/* The instruction wants one side unsigned, so A is raised by 128. */
INLINE __m512i offset_of_a(int size)
{
    return size == 1 ? _mm512_set1_epi8(INT8_MIN) : _mm512_setzero_si512();
}

/* Given the intrinsics, GCC 12 copies each sum to the stack at each step, which halves the rate. */
INLINE __m512i add_products(__m512i sums, __m512i a, __m512i b, int size)
{
    if (size == 1)
        __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    else
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

/* As [tile][word][column]. */
INLINE void pack_b(const struct cm_dot_block *block, struct pass pass, int64_t tiles,
                   struct cm_dot_scratch *scratch, int size)
{
    for (int64_t i = 0; i < tiles * TILE_VECTORS; i++) {
        __m512i *to = (__m512i *)scratch->b + i / TILE_VECTORS * TILE_VECTORS * CM_DOT_WORDS +
                      i % TILE_VECTORS;
        pack((struct panel){panel_at(block->b, i * LANES, pass.from), pass.depth, to, TILE_VECTORS},
             size);
        if (size != 1)
            continue;
        __m512i *excess = (__m512i *)scratch->excess + i;
        __m512i sum = pass.from ? *excess : _mm512_setzero_si512();
        for (int64_t word = 0; word < pass.words; word++)
            sum = add_products(sum, offset_of_a(size), to[word * TILE_VECTORS], size);
        *excess = sum;
    }
}

INLINE void store(const struct cm_dot_block *block, char *to, __mmask16 wanted, __m512i sums)
{
    if (block->types.c == CM_INT32) {
        if (block->accumulate)
            sums = _mm512_add_epi32(sums, _mm512_maskz_loadu_epi32(wanted, to));
        _mm512_mask_storeu_epi32(to, wanted, sums);
        return;
    }
    __m512 values = (__m512)sums;
    if (block->types.c == CM_FP32) {
        if (block->accumulate)
            values += _mm512_maskz_loadu_ps(wanted, to);
        _mm512_mask_storeu_ps(to, wanted, values);
        return;
    }
    if (block->accumulate)
        values += (__m512)_mm512_slli_epi32(
            _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(wanted, to)), 16);
    _mm256_mask_storeu_epi16(to, wanted, (__m256i)_mm512_cvtneps_pbh(values));
}

typedef __m512i tile[TILE_ROWS][TILE_VECTORS];

INLINE void store_tile(const struct cm_dot_block *block, int64_t top, int64_t left, tile sums,
                       const uint32_t *excess, int size)
{
    int64_t c_size = cm_dtype_size(block->types.c);
    for (int64_t i = 0; i < cm_smaller(TILE_ROWS, block->a.count - top); i++)
        for (int64_t j = 0, column = left; j < TILE_VECTORS && column < block->b.count;
             j++, column += LANES)
            store(block, block->c + (top + i) * block->c_step + column * c_size,
                  (__mmask16)first_bits(block->b.count - column),
                  size == 1 ? _mm512_sub_epi32(sums[i][j], _mm512_load_si512(excess + column))
                            : sums[i][j]);
}

INLINE void multiply_tile(const uint32_t *a, const __m512i *b, struct pass pass, tile from, tile to,
                          int size)
{
    tile sums;
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            sums[i][j] = pass.from ? from[i][j] : _mm512_setzero_si512();
    }
    for (int64_t word = 0; word < pass.words; word++, a += LANES, b += TILE_VECTORS) {
        /* B comes from the second-level cache, and the next tile's sums from further off. */
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            __builtin_prefetch(&b[WORDS_AHEAD * TILE_VECTORS + j]);
        __builtin_prefetch((char *)(from + 1) + word * (sizeof(tile) / CM_DOT_WORDS), 0, 2);
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            __m512i repeated = _mm512_set1_epi32((int)a[i]);
            UNROLL
            for (int j = 0; j < TILE_VECTORS; j++)
                sums[i][j] = add_products(sums[i][j], repeated, b[j], size);
        }
    }
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int j = 0; j < TILE_VECTORS; j++)
            to[i][j] = sums[i][j];
    }
}

/* Where a tile will end up, so that its stores need not wait for memory. */
INLINE void prefetch_output(const struct cm_dot_block *block, int64_t top, int64_t left)
{
    int64_t c_size = cm_dtype_size(block->types.c);
    int64_t bytes = c_size * cm_smaller(CM_DOT_TILE_COLUMNS, block->b.count - left);
    for (int64_t i = top; i < cm_smaller(top + TILE_ROWS, block->a.count); i++)
        for (int64_t done = 0; done < bytes; done += 64)
            __builtin_prefetch(block->c + i * block->c_step + left * c_size + done, 1, 2);
}

INLINE void multiply_pass(const struct cm_dot_block *block, struct pass pass,
                          struct cm_dot_scratch *scratch, int size)
{
    int64_t tiles = (block->b.count + CM_DOT_TILE_COLUMNS - 1) / CM_DOT_TILE_COLUMNS;
    bool last = pass.from + pass.depth == block->k;
    tile *kept = (tile *)scratch->sums, finished;
    pack_b(block, pass, tiles, scratch, size);
    for (int64_t row = 0; row < block->a.count; row += LANES) {
        pack((struct panel){panel_at(block->a, row, pass.from), pass.depth, (__m512i *)scratch->a,
                            1, offset_of_a(size)},
             size);
        for (int64_t t = 0; t < tiles; t++)
            for (int64_t top = row; top < cm_smaller(row + LANES, block->a.count);
                 top += TILE_ROWS) {
                const __m512i *b = (__m512i *)scratch->b + t * TILE_VECTORS * CM_DOT_WORDS;
                if (last)
                    prefetch_output(block, top, t * CM_DOT_TILE_COLUMNS);
                multiply_tile(scratch->a + (top - row), b, pass, *kept, last ? finished : *kept,
                              size);
                kept++;
                if (last)
                    store_tile(block, top, t * CM_DOT_TILE_COLUMNS, finished, scratch->excess,
                               size);
            }
    }
}

TARGET void cm_dot_multiply(const struct cm_dot_block *block, struct cm_dot_scratch *scratch)
{
    int size = cm_dtype_size(block->types.a);
    for (struct pass pass = {0}; pass.from < block->k; pass.from += pass.depth) {
        pass.depth = cm_smaller(CM_DOT_WORDS * 4 / size, block->k - pass.from);
        pass.words = (pass.depth * size + 3) / 4;
        if (size == 1)
            multiply_pass(block, pass, scratch, 1);
        else
            multiply_pass(block, pass, scratch, 2);
    }
}

#else

#include <stdlib.h>

bool cm_dot_is_possible(enum cm_dtype dtype)
{
    (void)dtype;
    return false;
}

void cm_dot_multiply(const struct cm_dot_block *block, struct cm_dot_scratch *scratch)
{
    (void)block;
    (void)scratch;
    abort();
}

#endif
