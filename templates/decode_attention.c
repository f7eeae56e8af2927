/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <string.h>

CLUSTERMARK_PLUGIN(decode_attention, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_decode_attention *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

static float dot(const float *a, const float *b, int64_t count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t d = 0; d < count; d++)
        sum += a[d] * b[d];
    return sum;
}

/* Rows count through the batch and the heads. */
static void attend(const struct clustermark_decode_attention *p, int64_t row)
{
    int64_t width = p->head_dim, request = row / p->heads;
    int64_t kv_head = row % p->heads / (p->heads / p->kv_heads);
    const float *q = (const float *)p->q + row * width;
    float *out = (float *)p->out + row * width;
    float largest = -INFINITY, sum = 0;
    memset(out, 0, width * sizeof *out);
    for (int64_t j = 0; j < p->lengths[request]; j++) {
        int64_t page = p->table[request * p->table_width + j / p->page_size];
        int64_t at = ((page * p->kv_heads + kv_head) * p->page_size + j % p->page_size) * width;
        const float *k = (const float *)p->k + at, *v = (const float *)p->v + at;
        float score = dot(q, k, width) / sqrtf((float)width), next = fmaxf(largest, score);
        float kept = expf(largest - next), weight = expf(score - next);
        for (int64_t d = 0; d < width; d++)
            out[d] = out[d] * kept + weight * v[d];
        sum = sum * kept + weight;
        largest = next;
    }
    for (int64_t d = 0; d < width; d++)
        out[d] /= sum;
    p->lse[row] = largest + logf(sum);
}

const char *clustermark_run(const struct clustermark_decode_attention *p,
                            const struct clustermark_context *context)
{
#pragma omp parallel for num_threads(context->units)
    for (int64_t row = 0; row < p->batch * p->heads; row++)
        attend(p, row);
    return NULL;
}
