/* Every type and form of gemm, from what plugin.h says alone: so passing shows that it is true. */
#include <clustermark/plugin.h>

#include <math.h>
#include <string.h>

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);

static double unpack(unsigned code, int exponent_bits, int fraction_bits)
{
    int bias = (1 << (exponent_bits - 1)) - 1, one = 1 << fraction_bits;
    int exponent = (int)(code >> fraction_bits) % (1 << exponent_bits), fraction = (int)code % one;
    double size = exponent ? ldexp(one + fraction, exponent - bias - fraction_bits)
                           : ldexp(fraction, 1 - bias - fraction_bits);
    return code >> (exponent_bits + fraction_bits) ? -size : size;
}

static double load(int type, const void *data, int64_t i)
{
    const uint8_t *bytes = data;
    switch (type) {
    case CLUSTERMARK_FP64:
        return ((const double *)data)[i];
    case CLUSTERMARK_FP16:
        return unpack(((const uint16_t *)data)[i], 5, 10);
    case CLUSTERMARK_BF16:
        return unpack(((const uint16_t *)data)[i], 8, 7);
    case CLUSTERMARK_INT8:
        return (int8_t)bytes[i];
    case CLUSTERMARK_FP8_E4M3:
    case CLUSTERMARK_MXFP8:
        return unpack(bytes[i], 4, 3);
    case CLUSTERMARK_FP8_E5M2:
        return unpack(bytes[i], 5, 2);
    case CLUSTERMARK_NVFP4:
        return unpack(bytes[i / 2] >> i % 2 * 4 & 15, 2, 1);
    default:
        return ((const float *)data)[i];
    }
}

static uint16_t to_16_bits(double value, int exponent_bits)
{
    int fraction_bits = 15 - exponent_bits, least = 2 - (1 << (exponent_bits - 1));
    int exponent = fabs(value) < ldexp(1, least) ? least : ilogb(value);
    long code = ((long)(exponent - least) << fraction_bits) +
                lrint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint16_t)(code | (value < 0) << 15);
}

static void store(int type, void *data, int64_t i, double value)
{
    if (type == CLUSTERMARK_FP64)
        ((double *)data)[i] = value;
    else if (type == CLUSTERMARK_FP32)
        ((float *)data)[i] = (float)value;
    else if (type == CLUSTERMARK_INT32)
        ((int32_t *)data)[i] = (int32_t)value;
    else
        ((uint16_t *)data)[i] = to_16_bits(value, type == CLUSTERMARK_FP16 ? 5 : 8);
}

static int64_t block_of(const struct clustermark_gemm *p)
{
    return p->type == CLUSTERMARK_MXFP8 ? 32 : 16;
}

static int64_t tiles_along_k(const struct clustermark_gemm *p)
{
    return (p->k / block_of(p) + 3) / 4;
}

/* `first` is where the matrix's scales start. */
static double scale_of(const struct clustermark_gemm *p, const uint8_t *scales, int64_t first,
                       int64_t r, int64_t l)
{
    if (!scales)
        return 1;
    int64_t b = l / block_of(p), tile = r / 128 * tiles_along_k(p) + b / 4;
    unsigned code = scales[first + tile * 512 + r % 32 * 16 + r % 128 / 32 * 4 + b % 4];
    return p->type == CLUSTERMARK_MXFP8 ? ldexp(1, (int)code - 127) : unpack(code, 4, 3);
}

struct product {
    int64_t first_row, rows, a_matrix, b_matrix, a_scales, b_scales;
};

static void multiply(const struct clustermark_gemm *p, struct product x)
{
    int b_type = p->type == CLUSTERMARK_FP8_E5M2 ? CLUSTERMARK_FP8_E4M3 : p->type;
    for (int64_t i = x.first_row; i < x.first_row + x.rows; i++) {
        for (int64_t j = 0; j < p->n; j++) {
            double sum = 0;
            for (int64_t l = 0; l < p->k; l++) {
                int64_t a =
                    x.a_matrix * p->m * p->k + (p->a_transposed ? l * p->m + i : i * p->k + l);
                int64_t b =
                    x.b_matrix * p->n * p->k + (p->b_transposed ? l * p->n + j : j * p->k + l);
                sum += load(p->type, p->a, a) *
                       scale_of(p, p->a_scales, x.a_scales, i - x.first_row, l) *
                       load(b_type, p->b, b) * scale_of(p, p->b_scales, x.b_scales, j, l);
            }
            int64_t c = (x.a_matrix * p->m + i) * p->n + j;
            store(p->c_type, p->c, c,
                  p->scale * sum + (p->accumulate ? load(p->c_type, p->c, c) : 0));
        }
    }
}

const char *clustermark_run(const struct clustermark_gemm *p,
                            const struct clustermark_context *context)
{
    (void)context;
    if (((uintptr_t)p->a | (uintptr_t)p->b | (uintptr_t)p->c) % p->alignment)
        return "a matrix is less aligned than was promised";
    struct product x = {0};
    for (int64_t group = 0; group < p->groups; group++, x.first_row += x.rows) {
        x.rows = p->group_rows ? p->group_rows[group] : p->m;
        for (x.a_matrix = 0; x.a_matrix < p->batch; x.a_matrix++, x.b_matrix++) {
            multiply(p, x);
            x.a_scales += (x.rows + 127) / 128 * tiles_along_k(p) * 512;
            x.b_scales += (p->n + 127) / 128 * tiles_along_k(p) * 512;
        }
    }
    return NULL;
}
