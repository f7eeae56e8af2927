/* The state of a running block, and what instructions use to act on it. */
#ifndef EMULATOR_PTX_MACHINE_H
#define EMULATOR_PTX_MACHINE_H

#include "tests/emulator/ptx/program.h"

#include <setjmp.h>

enum { LANES = 32, REGION_CACHE_SIZE = 4 };

#define ALL_LANES UINT32_MAX

/* Runs the statement that follows once for each lane in the mask. */
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t left = (mask), lane; left && ((lane) = first_lane(left), true); left &= left - 1)

enum access { ACCESS_READ, ACCESS_WRITE, ACCESS_STRONG_READ, ACCESS_STRONG_WRITE, ACCESS_KINDS };

struct traffic {
    uint64_t requests;
    uint64_t cost; /* 32-byte sectors of global memory, or bank conflicts in shared memory */
};

struct counters {
    uint64_t instructions;
    struct traffic global_loads, global_stores, shared_loads, shared_stores;
};

struct pending_copy {
    uint32_t shared_offset, group;
    const unsigned char *source;
    const struct instruction *instruction;
    uint8_t lane, bytes, source_bytes;
};

struct warp {
    struct block *block;
    unsigned index;
    uint64_t (*slots)[LANES];

    uint32_t live;               /* lanes that have not exited */
    uint32_t parked;             /* lanes that wait for others at an instruction that gathers */
    uint32_t group;              /* the lanes that are at `pc` and run now */
    uint32_t active;             /* those of the group whose guard holds */
    uint32_t pc, lane_pc[LANES]; /* the latter for lanes outside the group */
    uint32_t regroup_pc;         /* from here on, other lanes come first or join in */

    const struct instruction *barrier; /* where the warp waits for the block, or NULL */

    struct pending_copy *copies;
    size_t copy_count, copy_capacity;
    uint32_t committed_groups[LANES];
};

struct block {
    const struct ptx_launch *launch;
    const struct ptx_kernel *kernel;
    unsigned index[3];
    struct warp *warps;
    unsigned warp_count, thread_count;

    unsigned char *shared, *local;
    size_t shared_bytes;
    /* For each kind of access and each shared byte, which warp made one since the last barrier. */
    unsigned char *accessors[ACCESS_KINDS];
    unsigned accessed_kinds;

    struct ptx_region regions[REGION_CACHE_SIZE];
    unsigned oldest_region;

    uint64_t slept_nanoseconds; /* which the clocks show, but the launch does not take */
    struct counters counters;
    struct ptx_result result;
    jmp_buf on_fault;
};

static inline uint32_t first_lane(uint32_t mask)
{
    return __builtin_ctz(mask);
}

static inline uint64_t *operand_lanes(const struct warp *warp, const struct instruction *in,
                                      int operand)
{
    return warp->slots[in->operands[operand].slot];
}

/* An element of a vector operand. */
static inline uint64_t *element_lanes(const struct warp *warp, const struct instruction *in,
                                      int operand, int element)
{
    return warp->slots[in->operands[operand].slots[element]];
}

static inline void write_active(const struct warp *warp, uint64_t *to, const uint64_t *values)
{
    if (warp->active == ALL_LANES) {
        memcpy(to, values, LANES * sizeof *to);
        return;
    }
    FOR_EACH_LANE(lane, warp->active)
    to[lane] = values[lane];
}

/* The lanes in which a predicate holds. */
static inline uint32_t true_lanes(const uint64_t *predicate, bool negated)
{
    uint32_t mask = 0;
    for (int lane = LANES - 1; lane >= 0; lane--)
        mask = mask << 1 | (predicate[lane] & 1);
    return negated ? ~mask : mask;
}

/* Sets the first operand from the others. The function also sees the values of inactive lanes. */
static inline __attribute__((always_inline)) void
map_lanes(struct warp *warp, const struct instruction *in, lane_function *function)
{
    const uint64_t *a = operand_lanes(warp, in, 1), *b = operand_lanes(warp, in, 2);
    const uint64_t *c = operand_lanes(warp, in, 3), *d = operand_lanes(warp, in, 4);
    uint64_t result[LANES];
    for (int lane = 0; lane < LANES; lane++)
        result[lane] =
            function(&(struct sources){a[lane], b[lane], c[lane], d[lane], in->format, in});
    write_active(warp, operand_lanes(warp, in, 0), result);
}

/* map_lanes with the row's lane function. Frequent opcodes have a run function of their own
 * instead, so that the compiler can vectorise the loop. */
run_function run_lanes;

/* Applies the row's lane function to memory, with the old contents as its first source. */
run_function run_atomic;

extern const char atomic_modifiers[];

/* The bits of a result, after the rounding, .sat, .relu and .ftz of the instruction. */
uint64_t float_result(const struct instruction *in, double value);

/* Ends the launch with an error that a real GPU would also raise. */
_Noreturn void warp_fault(struct warp *warp, const struct instruction *in, unsigned lane,
                          enum ptx_status status, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Ends the process, for what a real GPU would not notice. */
_Noreturn void warp_abort(struct warp *warp, const struct instruction *in, unsigned lane,
                          const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Ends the present group: its lanes go on from warp->pc, and those in `mask` from `target`. */
void warp_diverge(struct warp *warp, uint32_t mask, uint32_t target);

/* Lets every waiting warp go on. Call it when all the others have exited. */
void release_barrier(struct block *block);

uint64_t clock_nanoseconds(const struct block *block);

void fill_special_register(const struct warp *warp, int special, uint64_t *lanes);

#endif
