/* The emulated node, as the EMULATOR_* variables describe it. Every stand-in library holds its own
 * copy of node.c, and they agree because they read the same environment.
 *
 * A "gpu" is a physical index, in PCI order. A "device" is a CUDA ordinal, after
 * CUDA_VISIBLE_DEVICES. Everything here is thread-safe. */
#ifndef EMULATOR_NODE_H
#define EMULATOR_NODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NODE_MAX_GPUS = 16,
    /* Small, because programs size their buffers and grids from these. */
    NODE_L2_BYTES = 256 * 1024,
    NODE_SM_COUNT = 4,
    NODE_PCIE_WIDTH = 16,
};

struct node_gpu {
    unsigned char uuid[16];
    char uuid_text[41]; /* GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx */
    int pci_domain, pci_bus, pci_device;
    char pci_bus_id[13]; /* as CUDA prints it, 0000:1B:00.0; NVML's domain has eight digits */

    double slowdown;      /* 1 when healthy; the product of the slow and throttle faults */
    double gemm_slowdown; /* a further factor, for cuBLASLt alone */
    bool throttled;       /* runs at NODE_THROTTLED_CLOCK of its clock rate */
    bool flips_bits;
    bool hangs_in_init;
    bool hangs_in_collective;
    uint64_t launches_before_hang;
    size_t largest_allocation;     /* SIZE_MAX when healthy */
    unsigned low_bit_period;       /* one product in so many is off by a bit; 0 when healthy */
    unsigned launches_before_loss; /* UINT_MAX when healthy, and 0 when dead from the start */
    bool missing;

    /* What NVML shows. Only the PCIe link changes how long work takes. */
    unsigned power_limit_w, application_clock_mhz, pcie_width, pcie_generation;
    unsigned nvlinks_down, uncorrected_errors;
    bool replays_on_pcie, errs_on_nvlink, corrects_errors, remap_pending, remap_failed, partitioned;
};

#define NODE_THROTTLED_CLOCK 0.5

struct node {
    char host[256];
    int architecture; /* 80, 89, 90 or 100 */
    const char *gpu_name;
    int sm_clock_khz, memory_clock_khz;
    size_t memory_bytes; /* of each GPU */
    bool has_driver;
    const char *driver;                               /* its version */
    unsigned power_limit_w, pcie_generation, nvlinks; /* of a healthy GPU */

    int gpu_count;
    struct node_gpu gpus[NODE_MAX_GPUS];
    int present_count, present[NODE_MAX_GPUS]; /* the GPUs that are not missing */
    int device_count;
    int gpu_of_device[NODE_MAX_GPUS];

    bool random_order;
    uint64_t seed;
    const char *counters_path; /* NULL when no counters are wanted */
};

/* Reads the environment on the first call, and aborts on a value that makes no sense. */
const struct node *node_get(void);

/* Prints "emulator: MESSAGE" on stderr and aborts: for what is not modelled, and for mistakes that
 * real hardware would answer with a hang or with wrong data. */
_Noreturn void node_fatal(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the same and goes on: the reason behind an error code. */
void node_report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed host memory, or an abort. */
void *node_allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns an array, perhaps moved, with room for one more element after the first `count`. The
 * array must have been grown by this function alone, starting from NULL. */
void *node_grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Monotonic wall time. */
double node_seconds(void);

void node_sleep(double seconds);

/* The next value of the pseudo-random sequence that `state` holds. */
uint64_t node_random(uint64_t *state);

#endif
