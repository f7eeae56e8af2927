#include <clustermark/workload.h>

#include <math.h>

bool cm_tracing(const struct cm_case *c)
{
    (void)c;
    return false;
}
void cm_mark(struct cm_case *c, enum cm_occupation activity)
{
    (void)c, (void)activity;
}
void cm_mark_task(struct cm_case *c, const char *name, int microbatch, int chunk)
{
    (void)c, (void)name, (void)microbatch, (void)chunk;
}
double cm_task_s(const struct cm_case *c, const char *name)
{
    (void)c, (void)name;
    return NAN;
}
