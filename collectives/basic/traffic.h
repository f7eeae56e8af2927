/* How many bytes each rank sends to each in all_to_allv. All are multiples of 16, as in nccl-tests.
 */
#ifndef CM_TRAFFIC_H
#define CM_TRAFFIC_H

#include <clustermark/workload.h>

enum cm_traffic_kind { CM_UNIFORM_TRAFFIC, CM_SKEWED_TRAFFIC, CM_SPARSE_TRAFFIC };

struct cm_traffic {
    int ranks;
    bool is_matrix;
    int64_t
        *bytes; /* a row for each sender; or else one, by how far round the ring the receiver is */
    int64_t most_sent, most_received; /* by any rank; INT64_MAX if that overflows */
};

/* These take memory from the case, and give false if they have refused, skipped or failed it. */

/* Each rank sends about `total` bytes. `spread` blends skewed traffic (1) with uniform (0). */
bool cm_generate_traffic(struct cm_case *, enum cm_traffic_kind, int64_t total, double spread,
                         struct cm_traffic *);
/* A square of numbers, a line for each sender. A smaller group takes its top left corner. */
bool cm_read_traffic(struct cm_case *, const struct cm_text_file *, double scale,
                     struct cm_traffic *);

static inline int64_t cm_traffic_between(const struct cm_traffic *traffic, int from, int to)
{
    if (traffic->is_matrix)
        return traffic->bytes[(int64_t)from * traffic->ranks + to];
    return traffic->bytes[to >= from ? to - from : to - from + traffic->ranks];
}

#endif
