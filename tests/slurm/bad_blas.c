/*
 * Preloaded, it plants faults in an installed program that no load can hide or mimic:
 * the node that BAD_NODE names miscalculates, and with OMP_DYNAMIC=true each product takes 40 ms.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int,
                   float, float *, int);
sgemm cblas_sgemm;

static int is_set_to(const char *name, const char *value)
{
    const char *text = getenv(name);
    return text && value && strcmp(text, value) == 0;
}

void cblas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                 const float *a, int a_step, const float *b, int b_step, float beta, float *c,
                 int c_step)
{
    sgemm *real = (sgemm *)dlsym(RTLD_NEXT, "cblas_sgemm");
    real(order, a_form, b_form, m, n, k, alpha, a, a_step, b, b_step, beta, c, c_step);
    if (is_set_to("BAD_NODE", getenv("SLURMD_NODENAME")))
        c[0] += 1000;
    if (is_set_to("OMP_DYNAMIC", "true"))
        usleep(40000);
}
