#include "collectives/parallel/line_audit.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
struct cm_line_audit *cm_line_audit_plan(struct cm_case *c)
{
    return cm_host_alloc(c, 1, 1);
}
const struct cm_move *cm_line_audit_begin(struct cm_line_audit *a, const struct cm_move *m)
{
    return m;
}
void cm_line_audit_conclude(struct cm_line_audit *a, const struct cm_move *m)
{
}
void cm_line_audit_replicas(struct cm_line_audit *a, struct cm_comm *comm,
                            const struct cm_buffer *b, int64_t first, int64_t count)
{
}
