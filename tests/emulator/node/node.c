#include "tests/emulator/node/node.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_SLOWDOWN 3.0

static struct node node;

static void print_message(const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "emulator: %s\n", message);
}

void node_report(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

/* For a bad setting, where a backtrace would only bury the message. */
__attribute__((noreturn, format(printf, 1, 2))) static void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    _exit(2);
}

void node_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    fflush(stdout);
    abort();
}

void *node_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        node_fatal("out of host memory");
    return memory;
}

void *node_grow(void *array, size_t count, size_t size)
{
    if (array && (count & (count - 1)))
        return array;
    array = realloc(array, (count ? 2 * count : 1) * size);
    if (!array)
        node_fatal("out of host memory");
    return array;
}

double node_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

void node_sleep(double seconds)
{
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
}

/* SplitMix64. */
uint64_t node_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static uint64_t parse_count(const char *what, const char *text, uint64_t most)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || *text < '0' || *text > '9' || *end || value > most)
        refuse("%s: '%s' is not a whole number from 0 to %llu", what, text,
               (unsigned long long)most);
    return value;
}

static void choose_architecture(const char *name)
{
    if (!strcmp(name, "sm_80")) {
        node.architecture = 80;
        node.gpu_name = "NVIDIA A100 (emulated)";
        node.sm_clock_khz = 1410000;
        node.memory_clock_khz = 1593000;
        node.pcie_generation = 4;
        node.nvlinks = 12;
    } else if (!strcmp(name, "sm_89")) {
        node.architecture = 89;
        node.gpu_name = "NVIDIA L40S (emulated)";
        node.sm_clock_khz = 2520000;
        node.memory_clock_khz = 9001000;
        node.pcie_generation = 4;
    } else if (!strcmp(name, "sm_90")) {
        node.architecture = 90;
        node.gpu_name = "NVIDIA H100 (emulated)";
        node.sm_clock_khz = 1980000;
        node.memory_clock_khz = 2619000;
        node.pcie_generation = 5;
        node.nvlinks = 18;
    } else if (!strcmp(name, "sm_100")) {
        node.architecture = 100;
        node.gpu_name = "NVIDIA B200 (emulated)";
        node.sm_clock_khz = 1965000;
        node.memory_clock_khz = 3996000;
        node.pcie_generation = 5;
        node.nvlinks = 18;
    } else {
        refuse("EMULATOR_ARCH: '%s' is not sm_80, sm_89, sm_90 or sm_100", name);
    }
}

static void describe_gpu(struct node_gpu *gpu, int index)
{
    uint64_t state = 0;
    for (const char *letter = node.host; *letter; letter++)
        state = node_random(&state) + (unsigned char)*letter;
    /* Not 0, which a program might assume; and alike on all hosts, as on nodes of one make. */
    gpu->pci_domain = 0x0b94;
    gpu->pci_bus = 0x1b + 0x0c * index;
    snprintf(gpu->pci_bus_id, sizeof gpu->pci_bus_id, "%04X:%02X:00.0", gpu->pci_domain,
             gpu->pci_bus & 0xff);

    state += (uint64_t)index << 32;
    char *text = gpu->uuid_text + sprintf(gpu->uuid_text, "GPU");
    for (int byte = 0; byte < 16; byte++) {
        bool starts_group = byte == 0 || (byte >= 4 && byte <= 10 && byte % 2 == 0);
        gpu->uuid[byte] = (unsigned char)node_random(&state);
        text += sprintf(text, starts_group ? "-%02x" : "%02x", gpu->uuid[byte]);
    }
    gpu->slowdown = gpu->gemm_slowdown = 1;
    gpu->largest_allocation = SIZE_MAX;
    gpu->launches_before_loss = UINT_MAX;
    gpu->power_limit_w = node.power_limit_w;
    gpu->application_clock_mhz = node.sm_clock_khz / 1000;
    gpu->pcie_width = NODE_PCIE_WIDTH;
    gpu->pcie_generation = node.pcie_generation;
}

static double parse_factor(const char *text)
{
    char *end;
    double factor = strtod(text, &end);
    if (*end || !(factor >= 1 && factor <= 1e6))
        refuse("EMULATOR_FAULT: '%s' is not a factor from 1 to 1000000", text);
    return factor;
}

static bool set_counted_fault(struct node_gpu *gpu, const char *kind, const char *amount)
{
    const struct {
        const char *kind;
        unsigned *value, usual, least, most;
    } faults[] = {
        {"lowbit", &gpu->low_bit_period, 1, 1, INT_MAX},
        {"lost", &gpu->launches_before_loss, 0, 0, INT_MAX},
        {"power-limit", &gpu->power_limit_w, node.power_limit_w / 2, 1, 10000},
        {"app-clock", &gpu->application_clock_mhz, node.sm_clock_khz / 2000, 1, 10000},
        {"pcie-width", &gpu->pcie_width, NODE_PCIE_WIDTH / 2, 1, NODE_PCIE_WIDTH},
        {"pcie-gen", &gpu->pcie_generation, node.pcie_generation - 1, 1, node.pcie_generation},
        {"nvlink-down", &gpu->nvlinks_down, 1, 1, node.nvlinks},
        {"ecc", &gpu->uncorrected_errors, 2, 1, INT_MAX},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        if (strcmp(kind, faults[i].kind))
            continue;
        *faults[i].value = amount ? (unsigned)parse_count("EMULATOR_FAULT", amount, faults[i].most)
                                  : faults[i].usual;
        if (*faults[i].value < faults[i].least)
            refuse("EMULATOR_FAULT: '%s' takes at least %u", kind, faults[i].least);
        return true;
    }
    return false;
}

static bool *flag_of_fault(struct node_gpu *gpu, const char *kind)
{
    const struct {
        const char *kind;
        bool *flag;
    } faults[] = {
        {"bitflip", &gpu->flips_bits},
        {"hang-init", &gpu->hangs_in_init},
        {"missing", &gpu->missing},
        {"pcie-replays", &gpu->replays_on_pcie},
        {"nvlink-errors", &gpu->errs_on_nvlink},
        {"ecc-corrected", &gpu->corrects_errors},
        {"remap-pending", &gpu->remap_pending},
        {"remap-failed", &gpu->remap_failed},
        {"mig", &gpu->partitioned},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        if (!strcmp(kind, faults[i].kind))
            return faults[i].flag;
    refuse("EMULATOR_FAULT: unknown fault '%s'", kind);
}

static void set_fault(struct node_gpu *gpu, const char *kind, const char *amount)
{
    if (set_counted_fault(gpu, kind, amount))
        return;
    if (!strcmp(kind, "slow")) {
        gpu->slowdown *= amount ? parse_factor(amount) : DEFAULT_SLOWDOWN;
    } else if (!strcmp(kind, "slow-gemm")) {
        gpu->gemm_slowdown *= amount ? parse_factor(amount) : DEFAULT_SLOWDOWN;
    } else if (!strcmp(kind, "alloc")) {
        gpu->largest_allocation = amount ? parse_count("EMULATOR_FAULT", amount, SIZE_MAX) : 0;
    } else if (!strcmp(kind, "hang-collective")) {
        gpu->hangs_in_collective = true;
        gpu->launches_before_hang = amount ? parse_count("EMULATOR_FAULT", amount, INT32_MAX) : 0;
    } else if (amount) {
        refuse("EMULATOR_FAULT: '%s' takes no amount", kind);
    } else if (!strcmp(kind, "throttle")) {
        gpu->throttled = true;
        gpu->slowdown /= NODE_THROTTLED_CLOCK;
    } else if (!strcmp(kind, "dead")) {
        gpu->launches_before_loss = 0;
    } else {
        *flag_of_fault(gpu, kind) = true;
    }
}

/* KIND:GPU[@HOST][:AMOUNT], or no-driver. */
static void parse_fault(char *text)
{
    if (!strcmp(text, "no-driver")) {
        node.has_driver = false;
        return;
    }
    const char *kind = strsep(&text, ":");
    char *host = strsep(&text, ":");
    if (!host)
        refuse("EMULATOR_FAULT: '%s' is neither no-driver nor KIND:GPU", kind);
    uint64_t index = parse_count("EMULATOR_FAULT", strsep(&host, "@"), NODE_MAX_GPUS);
    if (index >= (uint64_t)node.gpu_count)
        refuse("EMULATOR_FAULT: there is no GPU %d", (int)index);
    struct node_gpu elsewhere = {0};
    set_fault(!host || !strcmp(host, node.host) ? &node.gpus[index] : &elsewhere, kind, text);
}

/* An index, or the start of exactly one UUID. Anything else gives -1. */
static int find_gpu(const char *name)
{
    if (strncmp(name, "GPU-", 4)) {
        char *end;
        long index = strtol(name, &end, 10);
        bool valid = end != name && !*end && index >= 0 && index < node.present_count;
        return valid ? node.present[index] : -1;
    }
    int found = -1, matches = 0;
    for (int gpu = 0; gpu < node.gpu_count; gpu++) {
        if (!node.gpus[gpu].missing && !strncmp(node.gpus[gpu].uuid_text, name, strlen(name))) {
            found = gpu;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* The list ends at its first invalid entry. One that names a GPU twice is invalid as a whole. */
static void choose_devices(const char *visible)
{
    for (int gpu = 0; gpu < node.gpu_count; gpu++)
        if (!node.gpus[gpu].missing)
            node.present[node.present_count++] = gpu;
    if (!visible) {
        for (; node.device_count < node.present_count; node.device_count++)
            node.gpu_of_device[node.device_count] = node.present[node.device_count];
        return;
    }
    char *copy = strdup(visible), *rest = copy;
    bool listed[NODE_MAX_GPUS] = {0};
    for (const char *name; (name = strsep(&rest, ","));) {
        int gpu = find_gpu(name);
        if (gpu < 0)
            break;
        if (listed[gpu]) {
            node.device_count = 0;
            break;
        }
        listed[gpu] = true;
        node.gpu_of_device[node.device_count++] = gpu;
    }
    free(copy);
}

/* A device cgroup lets the process open one GPU, and CUDA_VISIBLE_DEVICES then calls it 0. */
static void confine(const char *gpu)
{
    if (!gpu)
        return;
    node.device_count = node.device_count > 0 && node.gpu_of_device[0] == node.present[0];
    node.gpu_of_device[0] = (int)parse_count("EMULATOR_CGROUP", gpu, node.gpu_count - 1);
    node.device_count &= !node.gpus[node.gpu_of_device[0]].missing;
}

static void read_environment(void)
{
    gethostname(node.host, sizeof node.host - 1);
    choose_architecture(setting("EMULATOR_ARCH", "sm_90"));
    node.gpu_count =
        (int)parse_count("EMULATOR_GPUS", setting("EMULATOR_GPUS", "1"), NODE_MAX_GPUS);
    node.memory_bytes =
        parse_count("EMULATOR_MEMORY", setting("EMULATOR_MEMORY", "4294967296"), 1ULL << 38);
    node.has_driver = true;
    node.driver = setting("EMULATOR_DRIVER", "580.00.00");
    node.power_limit_w = (unsigned)parse_count(
        "EMULATOR_POWER_LIMIT",
        setting("EMULATOR_POWER_LIMIT", node.architecture == 80 ? "400" : "700"), 10000);
    for (int gpu = 0; gpu < node.gpu_count; gpu++)
        describe_gpu(&node.gpus[gpu], gpu);

    const char *order = setting("EMULATOR_ORDER", "late");
    node.random_order = !strcmp(order, "random");
    if (!node.random_order && strcmp(order, "late"))
        refuse("EMULATOR_ORDER: '%s' is neither late nor random", order);
    node.seed = parse_count("EMULATOR_SEED", setting("EMULATOR_SEED", "1"), UINT64_MAX);
    node.counters_path = setting("EMULATOR_COUNTERS", NULL);

    char *faults = strdup(setting("EMULATOR_FAULT", "")), *rest = faults;
    for (char *fault; (fault = strsep(&rest, ","));)
        if (*fault)
            parse_fault(fault);
    free(faults);
    choose_devices(getenv("CUDA_VISIBLE_DEVICES"));
    confine(setting("EMULATOR_CGROUP", NULL));
}

const struct node *node_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &node;
}
