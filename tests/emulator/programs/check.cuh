/* What the emulator's test programs share. */
#ifndef EMULATOR_PROGRAMS_CHECK_CUH
#define EMULATOR_PROGRAMS_CHECK_CUH

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if CUDART_VERSION < 12050
#define cudaGetDriverEntryPointByVersion(symbol, function, version, flags, found)                  \
    cudaGetDriverEntryPoint(symbol, function, flags, found)
#endif

/* Ends the program with status 1 and the name of the error. */
#define CHECK(call) check_call((call), #call)

inline void check_call(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    printf("%s from %s\n", cudaGetErrorName(error), call);
    exit(1);
}

#define EXPECT(condition) expect_true((condition), #condition, __LINE__)

inline void expect_true(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    printf("wrong answer at line %d: %s\n", line, condition);
    exit(1);
}

template <typename T> T *device_array(size_t count)
{
    T *array;
    CHECK(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

template <typename T> T *to_device(const T *values, size_t count)
{
    T *array = device_array<T>(count);
    CHECK(cudaMemcpy(array, values, count * sizeof(T), cudaMemcpyHostToDevice));
    return array;
}

template <typename T> void to_host(T *values, const T *array, size_t count)
{
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(values, array, count * sizeof(T), cudaMemcpyDeviceToHost));
}

/* A case runs correctly, or with one planted mistake. */
struct test_case {
    const char *name;
    void (*run)(bool broken);
};

/* The command line is CASE, or CASE broken. */
template <size_t Count> int run_case(const test_case (&cases)[Count], int argc, char **argv)
{
    for (const test_case &candidate : cases) {
        if (argc > 1 && !strcmp(argv[1], candidate.name)) {
            candidate.run(argc > 2 && !strcmp(argv[2], "broken"));
            puts("ok");
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE [broken]\n", argv[0]);
    return 2;
}

#endif
