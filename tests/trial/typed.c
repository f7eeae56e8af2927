/* Products in the types other than fp32, with enough bits or too few. */
#include "named.h"

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);

/* Tensor cores add so many products to a sum at a time. */
enum { STEP = 16 };

static double rounded(double x, int bits)
{
    uint64_t word, dropped = (UINT64_C(1) << (53 - bits)) - 1;
    memcpy(&word, &x, sizeof word);
    word = bits == 53 ? word : (word + dropped / 2 + (word >> (53 - bits) & 1)) & ~dropped;
    memcpy(&x, &word, sizeof x);
    return x;
}

static double cut(double x, int bits)
{
    uint64_t word;
    memcpy(&word, &x, sizeof word);
    word &= ~((UINT64_C(1) << (53 - bits)) - 1);
    memcpy(&x, &word, sizeof x);
    return x;
}

const char *clustermark_run(const struct clustermark_gemm *p,
                            const struct clustermark_context *context)
{
    (void)context;
    enum cm_dtype dtype = p->type == CLUSTERMARK_FP64   ? CM_FP64
                          : p->type == CLUSTERMARK_FP16 ? CM_FP16
                                                        : CM_BF16;
    int bits = cm_dtype_bits(dtype), enough = dtype == CM_FP64 ? 53 : 24;
    int input_bits = is("narrow_inputs") ? (dtype == CM_FP64 ? 24 : bits - 4) : 53;
    int sum_bits = is("narrow_sums") ? (dtype == CM_FP64 ? 24 : bits) : enough;
    for (int64_t i = 0; i < p->m * p->n; i++) {
        double sum = 0;
        for (int64_t l = 0; l < p->k; l++) {
            sum += rounded(cm_load(dtype, p->a, i / p->n * p->k + l), input_bits) *
                   cm_load(dtype, p->b, i % p->n * p->k + l);
            sum = l % STEP == STEP - 1 ? rounded(sum, sum_bits) : sum;
            /* More often than any tensor core does. */
            sum = is("cut_sums") && l % 4 == 3 ? cut(sum, enough) : sum;
        }
        sum += p->accumulate ? cm_load(dtype, p->c, i) : 0;
        cm_store(dtype, p->c, i, is("cut_output") ? cut(sum, bits) : rounded(sum, bits));
    }
    return NULL;
}
