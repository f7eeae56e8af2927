/* The state of a running cluster, and what instructions use to act on it. */
#ifndef EMULATOR_PTX_MACHINE_H
#define EMULATOR_PTX_MACHINE_H

#include "tests/emulator/ptx/order.h"
#include "tests/emulator/ptx/program.h"
#include "tests/emulator/ptx/tensor_map.h"

#include <setjmp.h>

enum { LANES = 32, BARRIERS = 16, REGION_CACHE_SIZE = 4 };

#define ALL_LANES UINT32_MAX

/* Runs the statement that follows once for each lane in the mask. */
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t left_##lane = (mask), lane;                                                      \
         left_##lane && ((lane) = first_lane(left_##lane), true); left_##lane &= left_##lane - 1)

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_STRONG_READ,
    ACCESS_STRONG_WRITE,
    ACCESS_ASYNC_READ, /* by wgmma or a tensor copy */
    ACCESS_ASYNC_WRITE,
    ACCESS_KINDS,
};

/* What a layout in shared memory can be for. */
enum layout_use { USE_LOAD, USE_STORE, USE_A, USE_A_TRANSPOSED, USE_B, USE_B_TRANSPOSED, USES };

struct traffic {
    uint64_t requests;
    uint64_t cost; /* 32-byte sectors of global memory, or bank conflicts in shared memory */
};

struct counters {
    uint64_t instructions;
    struct traffic global_loads, global_stores, shared_loads, shared_stores;
    unsigned swizzles[USES]; /* a bit for each that has been used */
};

struct pending_copy {
    uint32_t shared_offset, group;
    const unsigned char *source;
    const struct instruction *instruction;
    uint8_t lane, bytes, source_bytes;
};

/* What wgmma has to do with a register. */
struct claim {
    uint32_t written_until, read_until; /* the last wgmma that uses it, by its time */
    uint32_t touched_after;             /* so many wgmma.fence, by another instruction */
};

struct warp {
    struct cluster *cluster;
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
    const struct instruction *stalled; /* the wait that ended its last turn, or NULL */
    unsigned cluster_arrivals, cluster_waits;

    uint32_t agent;
    struct knowledge *knowledge;

    struct pending_copy *copies;
    size_t copy_count, copy_capacity;
    uint32_t committed_groups[LANES];

    struct groups stores, products; /* tensor stores and wgmma */
    uint32_t storing_lanes, products_over, product_fences;
    struct claim *claims; /* one for each slot */
    int extra_registers;
};

struct barrier {
    unsigned expected;         /* warps, or 0 if it is for the whole block */
    uint32_t arrived, waiting; /* a bit for each warp */
    bool reduces;
    struct knowledge knowledge;
};

/* For each chunk of shared memory, a list of accesses. */
struct history {
    uint32_t *chunks;
    struct record *records;
    uint32_t capacity, last_used, first_free;
};

struct block {
    struct cluster *cluster;
    const struct ptx_launch *launch;
    const struct ptx_kernel *kernel;
    unsigned index[3], rank;
    struct warp *warps;
    unsigned warp_count, thread_count, live_warps;
    int spare_registers; /* for one thread of each warp */

    unsigned char *shared, *local;
    size_t shared_bytes;
    struct barrier barriers[BARRIERS];
    struct mbarrier *mbarriers;

    struct history history;
    struct knowledge exited; /* what the warps that have exited knew */
    struct knowledge visits; /* accesses by others than its warps, and their instructions */
    const struct instruction *visitors[MAX_AGENTS];
};

/* The blocks that run together. One of these serves each cluster of a launch in turn. */
struct cluster {
    const struct ptx_launch *launch;
    unsigned index[3];
    struct block *blocks;
    struct warp *warps; /* of all the blocks */
    unsigned block_count, warp_count, agent_count;
    struct knowledge arrivals[2]; /* at its barrier, which uses them alternately */
    uint64_t random_state;
    unsigned idle_rounds; /* whatever may let a waiting warp go on sets this to 0 */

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

void warp_report(const struct warp *warp, const struct instruction *in, unsigned lane,
                 const char *problem);

/* Ends the present group: its lanes go on from warp->pc, and those in `mask` from `target`. */
void warp_diverge(struct warp *warp, uint32_t mask, uint32_t target);

/* Ends the warp's turn. Its next one starts with this instruction again. */
void warp_retry(struct warp *warp, const struct instruction *in);

/* Runs the warp until it waits or exits, or has had its share. */
void take_turn(struct warp *warp);

/* For when its last lane has exited. */
void retire_warp(struct warp *warp);

/* Aborts if the instruction touches a register that a wgmma may still be using, and notes those
 * that it touches. */
void check_claims(struct warp *warp, const struct instruction *in);

uint64_t clock_nanoseconds(const struct cluster *cluster);

void fill_special_register(const struct warp *warp, int special, uint64_t *lanes);

#endif
