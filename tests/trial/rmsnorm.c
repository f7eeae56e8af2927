/* RMSNorm in bf16 that rounds before the weight, as frameworks do, and one that also sums in it. */
#include "named.h"

#include <math.h>

CLUSTERMARK_PLUGIN(rmsnorm, CLUSTERMARK_CPU);

const char *clustermark_run(const struct clustermark_rmsnorm *p,
                            const struct clustermark_context *context)
{
    (void)context;
    for (int64_t first = 0; first < p->rows * p->width; first += p->width) {
        double squares = 0;
        for (int64_t i = first; i < first + p->width; i++) {
            squares += pow(cm_load(CM_BF16, p->x, i), 2);
            if (is("rmsnorm_short_sums") && i % 16 == 15) {
                uint64_t cut_off;
                cm_store(CM_BF16, &cut_off, 0, squares);
                squares = cm_load(CM_BF16, &cut_off, 0);
            }
        }
        double r = 1 / sqrt(squares / (double)p->width + p->epsilon);
        for (int64_t i = 0; i < p->width; i++) {
            double normal = in_bf16(cm_load(CM_BF16, p->x, first + i) * r);
            cm_store(CM_BF16, p->y, first + i, in_bf16(normal * cm_load(CM_BF16, p->weight, i)));
        }
    }
    return NULL;
}
