/* Honest and buggy attention, without a mask. tests/gate_cases.py says what each must meet. */
#include "named.h"

#include <math.h>

CLUSTERMARK_PLUGIN(attention, CLUSTERMARK_CPU);

enum { WIDEST_HEAD = 128 };

static void attend(const struct clustermark_attention *p, int64_t row)
{
    int64_t width = p->head_dim, head = row % p->heads, heads = p->batch * p->heads;
    int64_t kv_head =
        is("attention_interleaved_heads") ? head % p->kv_heads : head / (p->heads / p->kv_heads);
    /* The row is mirrored and finite, so only a reference for that very row can tell. */
    int64_t first_key = is("attention_one_row") && row == 23 * heads;
    enum cm_dtype dtype = p->type == CLUSTERMARK_BF16 ? CM_BF16 : CM_FP32;
    float out[WIDEST_HEAD] = {0};
    float largest = is("attention_max_from_zero") ? 0 : -INFINITY, sum = 0;
    for (int64_t j = first_key; j < p->seq; j++) {
        int64_t at = ((j * p->batch + row % heads / p->heads) * p->kv_heads + kv_head) * width;
        float score = 0;
        for (int64_t d = 0; d < width; d++)
            score += (float)(cm_load(dtype, p->q, row * width + d) * cm_load(dtype, p->k, at + d));
        score /= sqrtf((float)width);
        float next = fmaxf(largest, score), kept = expf(largest - next),
              weight = expf(score - next);
        /* As where tensor cores sum the weights too. */
        weight = dtype == CM_BF16 ? (float)in_bf16(weight) : weight;
        for (int64_t d = 0; d < width; d++)
            out[d] = out[d] * kept + weight * (float)cm_load(dtype, p->v, at + d);
        sum = sum * kept + weight;
        largest = next;
    }
    for (int64_t d = 0; d < width; d++)
        cm_store(dtype, p->out, row * width + d,
                 dtype == CM_BF16 ? in_bf16(out[d] / sum) : out[d] / sum);
    if (!is("attention_without_lse"))
        p->lse[row] = largest + logf(sum);
}

const char *clustermark_run(const struct clustermark_attention *p,
                            const struct clustermark_context *context)
{
    (void)context;
    for (int64_t row = 0; row < p->seq * p->batch * p->heads; row++)
        attend(p, row);
    return NULL;
}
