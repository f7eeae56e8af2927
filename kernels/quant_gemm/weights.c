/* The weights of quant_gemm: real numbers from the generator, their quantisation, and packing. */
#include "kernels/quant_gemm/quant_gemm.h"

#include <math.h>
#include <omp.h>

/* So many neighbours share a spread, from 0.5 to 1.5, so that the scales of groups differ. */
enum { STRETCH = 32 };

/* The sum of four uniform numbers, which is bell-shaped as trained weights are. Never zero. */
static float bell(uint64_t hash)
{
    uint64_t pairs = (hash & 0x0000ffff0000ffff) + (hash >> 16 & 0x0000ffff0000ffff);
    int32_t sum = (int32_t)(pairs + (pairs >> 32));
    return (float)(2 * (sum - 2 * 0xffff) + 1) * 0x1p-17f;
}

void cm_quant_real_row(const struct cm_quant_weights *w, int64_t feature, float *real)
{
    int64_t k = w->problem.k;
    uint64_t key = cm_hash(w->key, feature);
    for (int64_t first = 0; first < k; first += STRETCH) {
        float spread = 0.5f + (float)(cm_hash(~key, first) >> 48) * 0x1p-16f;
        for (int64_t l = first; l < first + STRETCH && l < k; l++)
            real[l] = spread * bell(cm_hash(key, l));
    }
}

/* Rounded up, so that no integer overflows, and never so small as to be subnormal in fp16. */
static float scale_for(const struct cm_quant_gemm *p, float largest)
{
    float scale = largest / (float)((1 << (p->bits - 1)) - 1);
    uint32_t word, dropped = (uint32_t)(UINT64_C(0xffffff) >> cm_dtype_bits(p->dtype));
    memcpy(&word, &scale, sizeof word);
    return scale < 0x1p-14f ? 0x1p-14f : cm_float_from_bits((word + dropped) & ~dropped);
}

void cm_quantise_row(const struct cm_quant_gemm *p, const float *real, int8_t *codes, float *scales)
{
    for (int64_t first = 0; first < p->k; first += p->group_size) {
        int64_t end = cm_smaller(first + p->group_size, p->k);
        float largest = 0;
#pragma omp simd reduction(max : largest)
        for (int64_t l = first; l < end; l++)
            largest = fabsf(real[l]) > largest ? fabsf(real[l]) : largest;
        float scale = *scales++ = scale_for(p, largest);
#pragma omp simd
        for (int64_t l = first; l < end; l++)
            codes[l] = (int8_t)((int)(real[l] / scale + 128.5f) - 128);
    }
}

/* `real` has room for a row and then its scales. The padding of `codes` is zero, and stays so. */
static void make_panel(const struct cm_quant_weights *w, const struct cm_quant_impl *impl,
                       int64_t panel, float *real, int8_t *codes, char *packed)
{
    const struct cm_quant_gemm *p = &w->problem;
    float *scales = real + p->k;
    for (int row = 0; row < CM_QUANT_PANEL; row++) {
        /* Features past n are made too, and never stored: zeros would be a special case. */
        cm_quant_real_row(w, panel * CM_QUANT_PANEL + row, real);
        cm_quantise_row(p, real, codes + row * cm_quant_padded_k(p), scales);
        for (int64_t group = 0; group < cm_quant_padded_groups(p); group++)
            cm_store(p->dtype, packed + cm_quant_code_bytes(p), group * CM_QUANT_PANEL + row,
                     scales[group]);
    }
    impl->pack(p, codes, (uint32_t *)packed);
}

void cm_quant_fill(struct cm_case *c, const struct cm_quant_weights *w,
                   const struct cm_quant_impl *impl, const struct cm_buffer *buffer)
{
    if (impl == &cm_quant_plugin) {
        cm_quant_plugin_fill(c, w, buffer);
        return;
    }
    const struct cm_quant_gemm *p = &w->problem;
    int64_t panels = cm_pieces(p->n, CM_QUANT_PANEL), bytes = cm_quant_panel_bytes(p);
    int64_t batch = cm_smaller(omp_get_max_threads(), panels);
    int64_t reals = p->k + cm_quant_padded_groups(p);
    int64_t integers = CM_QUANT_PANEL * cm_quant_padded_k(p);
    float *real = cm_host_alloc(c, batch * reals, sizeof *real);
    int8_t *codes = cm_host_alloc(c, batch, integers);
    char *packed = cm_host_alloc(c, batch, bytes);
    for (int64_t first = 0; real && codes && packed && first < panels; first += batch) {
        int64_t count = cm_smaller(batch, panels - first);
#pragma omp parallel for
        for (int64_t i = 0; i < count; i++)
            make_panel(w, impl, first + i, real + i * reals, codes + i * integers,
                       packed + i * bytes);
        cm_write(c, buffer, first * bytes, count * bytes, packed);
    }
}
