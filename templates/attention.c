/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <string.h>

CLUSTERMARK_PLUGIN(attention, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_attention *p,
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

/* Rows count through the positions, the batch and the heads. This is where key j of one starts. */
static int64_t key_at(const struct clustermark_attention *p, int64_t row, int64_t j)
{
    int64_t kv_head = row % (p->batch * p->heads) / (p->heads / p->kv_heads);
    return (j * p->batch * p->kv_heads + kv_head) * p->head_dim;
}

static int64_t keys_seen(const struct clustermark_attention *p, int64_t row)
{
    return p->causal ? row / (p->batch * p->heads) + 1 : p->seq;
}

static void forward(const struct clustermark_attention *p, int64_t row)
{
    int64_t width = p->head_dim;
    const float *q = (const float *)p->q + row * width;
    float *out = (float *)p->out + row * width;
    float largest = -INFINITY, sum = 0;
    memset(out, 0, width * sizeof *out);
    for (int64_t j = 0; j < keys_seen(p, row); j++) {
        int64_t at = key_at(p, row, j);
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

/* Adds to dk and dv. */
static void backward(const struct clustermark_attention *p, int64_t row)
{
    int64_t width = p->head_dim;
    const float *q = (const float *)p->q + row * width,
                *dout = (const float *)p->dout + row * width;
    float *dq = (float *)p->dq + row * width;
    float delta = dot(dout, (const float *)p->out + row * width, width),
          scale = 1 / sqrtf((float)width);
    memset(dq, 0, width * sizeof *dq);
    for (int64_t j = 0; j < keys_seen(p, row); j++) {
        int64_t at = key_at(p, row, j);
        const float *k = (const float *)p->k + at, *v = (const float *)p->v + at;
        float *dk = (float *)p->dk + at, *dv = (float *)p->dv + at;
        float weight = expf(dot(q, k, width) * scale - p->lse[row]);
        float ds = weight * (dot(dout, v, width) - delta) * scale;
        for (int64_t d = 0; d < width; d++) {
            dq[d] += ds * k[d];
            dk[d] += ds * q[d];
            dv[d] += weight * dout[d];
        }
    }
}

const char *clustermark_run(const struct clustermark_attention *p,
                            const struct clustermark_context *context)
{
    int64_t group = p->heads / p->kv_heads, kv_heads = p->batch * p->kv_heads;
    if (p->backward) {
        memset(p->dk, 0, p->seq * kv_heads * p->head_dim * sizeof(float));
        memset(p->dv, 0, p->seq * kv_heads * p->head_dim * sizeof(float));
    }
/* One thread has all the queries of a KV head, so no two add to the same gradient. */
#pragma omp parallel for num_threads(context->units)
    for (int64_t kv_head = 0; kv_head < kv_heads; kv_head++) {
        for (int64_t i = 0; i < p->seq * group; i++) {
            int64_t row = (i / group * kv_heads + kv_head) * group + i % group;
            if (p->backward)
                backward(p, row);
            else
                forward(p, row);
        }
    }
    return NULL;
}
