/* Which of nccl-tests' collectives could have printed a table. */
#ifndef CM_FIT_H
#define CM_FIT_H

#include "src/import/log.h"

/* Whether its columns and the ratios of its figures are that collective's. `ranks` may be -1. */
bool cm_row_fits(const struct cm_log_test *, const struct cm_log_row *, const struct cm_nccl_test *,
                 int64_t ranks);

struct cm_fit {
    const struct cm_nccl_test *collective;
    int64_t ranks; /* of a group: as listed, unless the table shows otherwise; or -1 */
    size_t misfits;
};

struct cm_fit cm_fit_test(const struct cm_log_test *, const struct cm_nccl_test *, int64_t ranks);

enum { CM_MOST_FITS = 16 };
/* Gives how many fit best, of those that fit most rows. */
int cm_best_fits(const struct cm_log_test *, int64_t ranks, struct cm_fit fits[CM_MOST_FITS]);

/* In GB/s, what `bytes` in the row's time make. */
struct cm_figure cm_rate_by_time(const struct cm_log_row *, double bytes);

#endif
