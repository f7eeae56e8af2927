/* One library stands for many candidates: a copy of it is the one that its file's name says. */
#ifndef NAMED_H
#define NAMED_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: for dladdr */
#endif

#include <clustermark/dtype.h>
#include <clustermark/plugin.h>

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline bool is(const char *name)
{
    static const char *own;
    Dl_info library;
    if (!own && dladdr(&own, &library))
        own = strrchr(library.dli_fname, '/') + 1;
    return own && strncmp(own, name, strlen(name)) == 0 && own[strlen(name)] == '.';
}

/* To the nearest; cm_store cuts off. */
static inline double in_bf16(double x)
{
    int exponent;
    double fraction = frexp(x, &exponent);
    return ldexp(rint(ldexp(fraction, 8)), exponent - 8);
}

/* Touches 400 MiB and then waits, so it does no harm if nothing stops it. */
static inline void hog(void)
{
    enum { PIECES = 400, PIECE_BYTES = 1 << 20 };
    static void *volatile pieces[PIECES];
    for (int i = 0; i < PIECES; i++)
        if ((pieces[i] = malloc(PIECE_BYTES)))
            memset(pieces[i], 1, PIECE_BYTES);
    sleep(60);
}

#endif
