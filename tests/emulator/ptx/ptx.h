/* An interpreter of PTX. It knows nothing of streams or devices, and is not thread-safe. */
#ifndef EMULATOR_PTX_H
#define EMULATOR_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Fills whatever has not been written. It is a NaN in every floating-point format. */
enum { PTX_POISON = 0xff };

/* Device time runs at about the interpreter's pace, so that a program which repeats a kernel for
 * a given time ends in about that time. */
enum { PTX_NANOSECONDS_PER_COST = 25 };

struct ptx_module;
struct ptx_kernel;

struct ptx_parameter {
    size_t offset, bytes;
};

/* What a launch must agree with. */
struct ptx_signature {
    const char *name;
    struct ptx_parameter *parameters;
    size_t parameter_count, parameter_bytes;
    size_t shared_bytes, local_bytes; /* static, for a block and for a thread */
    unsigned max_threads;             /* .maxntid, or 0 */
    unsigned required_block[3];       /* .reqntid, or zeros */
    unsigned required_cluster[3];     /* .reqnctapercluster, or zeros */
    unsigned most_registers;          /* of a thread, by the launch bounds */
};

/* An allocation, at the address that kernels use and where the host reaches it. */
struct ptx_region {
    uint64_t address;
    size_t bytes;
    unsigned char *host;
};

struct ptx_launch {
    struct ptx_kernel *kernel;
    unsigned grid[3], block[3], cluster[3];
    size_t dynamic_shared_bytes;
    unsigned char *parameters;
    uint64_t variables;         /* the address of this GPU's copy of ptx_variables() */
    uint64_t start_nanoseconds; /* on the clocks that the kernel reads */
    int gpu;
    bool (*find_region)(int gpu, uint64_t address, struct ptx_region *region);
    FILE *counters; /* gets one line of JSON; may be NULL */
};

enum ptx_status { PTX_OK, PTX_BAD_ADDRESS, PTX_MISALIGNED, PTX_ILLEGAL, PTX_TRAPPED };

struct ptx_result {
    enum ptx_status status; /* unless PTX_OK, the details have gone to stderr */
    uint64_t cost;          /* in simple instructions of one warp */
    uint64_t end_nanoseconds;
    unsigned char *last_store; /* the last byte of the last store to global memory, or NULL */
};

/* Indexes the text, which must outlive the module. Modules are never freed. */
struct ptx_module *ptx_load(const char *text);

/* The initial contents of the module's .global and .const variables. */
const unsigned char *ptx_variables(const struct ptx_module *module, size_t *bytes);

/* Decodes the kernel on first use. NULL if the module has none of that name. */
struct ptx_kernel *ptx_find_kernel(struct ptx_module *module, const char *name);

const struct ptx_signature *ptx_signature(const struct ptx_kernel *kernel);

/* Runs the clusters, or else the blocks, one after another. Aborts on a race, on a deadlock and on
 * reaching an instruction that is not modelled. */
struct ptx_result ptx_run(const struct ptx_launch *launch);

#endif
