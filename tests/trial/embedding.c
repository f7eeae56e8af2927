/* An embedding in bf16 that is a copy, and one that loses the last bit. */
#include "named.h"

CLUSTERMARK_PLUGIN(embedding, CLUSTERMARK_CPU);

const char *clustermark_run(const struct clustermark_embedding *p,
                            const struct clustermark_context *context)
{
    (void)context;
    const uint16_t *table = p->table, kept = is("embedding_seven_bits") ? 0xfffe : 0xffff;
    uint16_t *y = p->y;
    for (int64_t i = 0; i < p->rows * p->width; i++)
        y[i] = table[p->tokens[i / p->width] * p->width + i % p->width] & kept;
    return NULL;
}
