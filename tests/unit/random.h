/* Seeded choices for property tests, which are then the same on every run. */
#ifndef CM_TEST_RANDOM_H
#define CM_TEST_RANDOM_H

#include <clustermark/pattern.h>

static inline int below(uint64_t *state, int count)
{
    *state = cm_hash(*state, 0);
    return (int)(*state % (uint64_t)count);
}

#define ONE_OF(state, ...)                                                                         \
    ((const char *[]){                                                                             \
        __VA_ARGS__})[below(state, sizeof(const char *[]){__VA_ARGS__} / sizeof(char *))]

#endif
