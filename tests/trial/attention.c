/* Honest and buggy attention, without a mask. tests/gate_cases.py says what each must meet. */
#include "named.h"

#include <math.h>

CLUSTERMARK_PLUGIN(attention, CLUSTERMARK_CPU);

static void attend(const struct clustermark_attention *p, int64_t row)
{
    int64_t width = p->head_dim, head = row % p->heads, heads = p->batch * p->heads;
    int64_t kv_head =
        is("attention_interleaved_heads") ? head % p->kv_heads : head / (p->heads / p->kv_heads);
    /* The row is mirrored and finite, so only a reference for that very row can tell. */
    int64_t first_key = is("attention_one_row") && row == 23 * heads;
    const float *q = (const float *)p->q + row * width;
    float *out = memset((float *)p->out + row * width, 0, width * sizeof *out);
    float largest = is("attention_max_from_zero") ? 0 : -INFINITY, sum = 0;
    for (int64_t j = first_key; j < p->seq; j++) {
        int64_t at = ((j * p->batch + row % heads / p->heads) * p->kv_heads + kv_head) * width;
        float score = 0;
        for (int64_t d = 0; d < width; d++)
            score += q[d] * ((const float *)p->k)[at + d];
        score /= sqrtf((float)width);
        float next = fmaxf(largest, score), kept = expf(largest - next),
              weight = expf(score - next);
        for (int64_t d = 0; d < width; d++)
            out[d] = out[d] * kept + weight * ((const float *)p->v)[at + d];
        sum = sum * kept + weight;
        largest = next;
    }
    for (int64_t d = 0; d < width; d++)
        out[d] /= sum;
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
