/* Allocations. Device addresses lie in a range that the host cannot touch and are never used
 * twice; the contents are elsewhere. */
#include "tests/emulator/cudart/runtime.h"

#include <sys/mman.h>
#include <unistd.h>

enum { POISON_BYTES = 4 << 20, GAP_BYTES = 1 << 16, PINNED = -1 };
#define ARENA_BYTES (1ULL << 42)

struct allocation {
    struct allocation *next;
    struct ptx_region region;
    int gpu; /* or PINNED */
};

static struct allocation *allocations;
static size_t used_bytes[NODE_MAX_GPUS];
static unsigned char *arena;
static size_t arena_used;

static void *map(void *where, size_t bytes, int protection, int flags, int file)
{
    void *memory = mmap(where, bytes, protection, flags | MAP_NORESERVE, file, 0);
    if (memory == MAP_FAILED)
        node_fatal("cannot map %zu bytes of host memory", bytes);
    return memory;
}

/* Private mappings of one poisoned file cost nothing until they are written. */
static unsigned char *map_poisoned(size_t bytes)
{
    static int file = -1;
    if (file < 0) {
        file = memfd_create("emulator-poison", MFD_CLOEXEC);
        if (file < 0 || ftruncate(file, POISON_BYTES))
            node_fatal("cannot create a file in memory");
        memset(map(NULL, POISON_BYTES, PROT_WRITE, MAP_SHARED, file), PTX_POISON, POISON_BYTES);
    }
    unsigned char *memory = map(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (size_t done = 0; done < bytes; done += POISON_BYTES)
        map(memory + done, bytes - done < POISON_BYTES ? bytes - done : POISON_BYTES,
            PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, file);
    return memory;
}

/* Aligned to the 256 bytes that CUDA promises, and to no more. */
static void *take_device_address(size_t bytes)
{
    if (!arena)
        arena = map(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    unsigned char *address = arena + arena_used + GAP_BYTES + 256;
    arena_used += (bytes / GAP_BYTES + 3) * GAP_BYTES;
    if (arena_used > ARENA_BYTES)
        node_fatal("the device addresses are used up");
    return address;
}

static void *add_allocation(int gpu, size_t bytes)
{
    if (!bytes)
        return NULL;
    unsigned char *host = map_poisoned(bytes);
    void *pointer = gpu == PINNED ? host : take_device_address(bytes);
    struct allocation *allocation = node_allocate(1, sizeof *allocation);
    *allocation = (struct allocation){allocations, {(uintptr_t)pointer, bytes, host}, gpu};
    allocations = allocation;
    return pointer;
}

static struct allocation **find_link(uint64_t address)
{
    struct allocation **link = &allocations;
    while (*link && address - (*link)->region.address >= (*link)->region.bytes)
        link = &(*link)->next;
    return link;
}

enum memory_kind memory_kind_of(const void *pointer)
{
    if (arena && (uintptr_t)pointer - (uintptr_t)arena < ARENA_BYTES)
        return MEMORY_DEVICE;
    return *find_link((uintptr_t)pointer) ? MEMORY_PINNED : MEMORY_PAGEABLE;
}

bool find_region(int gpu, uint64_t address, struct ptx_region *region)
{
    const struct allocation *allocation = *find_link(address);
    if (!allocation || (gpu != ANY_GPU && allocation->gpu != PINNED && allocation->gpu != gpu))
        return false;
    *region = allocation->region;
    return true;
}

void *emulator_memory(int gpu, const void *pointer, size_t bytes)
{
    struct ptx_region region = {0};
    lock_runtime();
    bool found = find_region(gpu, (uintptr_t)pointer, &region);
    unlock_runtime();
    size_t offset = (uintptr_t)pointer - region.address;
    return found && bytes <= region.bytes - offset ? region.host + offset : NULL;
}

void emulator_apply_bitflip(int gpu, void *output, size_t count, size_t element_bytes)
{
    if (!node_get()->gpus[gpu].flips_bits || !count)
        return;
    unsigned char *byte = (unsigned char *)output + (count / 2 + 1) * element_bytes - 1;
    unsigned bit = 0x40;
    while (*byte & bit && bit > 1)
        bit >>= 1;
    *byte ^= bit;
}

cudaError_t allocate_on_device(int gpu, size_t bytes, void **pointer)
{
    if (bytes > node_get()->memory_bytes - used_bytes[gpu])
        return cudaErrorMemoryAllocation;
    used_bytes[gpu] += bytes;
    *pointer = add_allocation(gpu, bytes);
    return cudaSuccess;
}

static cudaError_t enter_allocator(void)
{
    cudaError_t error = enter_context();
    return error ? error : check_unsafe_call();
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    cudaError_t error = enter_allocator();
    int gpu = emulator_current_gpu();
    if (error || bytes > node_get()->gpus[gpu].largest_allocation)
        return leave(error ? error : cudaErrorMemoryAllocation);
    return leave(allocate_on_device(gpu, bytes, pointer));
}

/* With unified addressing, all pinned memory is portable and mapped whatever the flags say. */
cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    cudaError_t error = enter_allocator();
    if (error ||
        flags & ~(cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined))
        return leave(error ? error : cudaErrorInvalidValue);
    if (bytes / sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES))
        return leave(cudaErrorMemoryAllocation);
    *pointer = add_allocation(PINNED, bytes);
    return leave(cudaSuccess);
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    cudaError_t error = enter_context();
    if (error || flags || memory_kind_of(host) != MEMORY_PINNED)
        return leave(error ? error : cudaErrorInvalidValue);
    *device = host;
    return leave(cudaSuccess);
}

/* The real calls wait for the device too, which is how they come to deadlock with collectives. */
static cudaError_t release(void *pointer, enum memory_kind kind)
{
    cudaError_t error = enter_allocator();
    if (error || !pointer)
        return leave(error);
    struct allocation *allocation = *find_link((uintptr_t)pointer);
    if (!allocation || allocation->region.address != (uintptr_t)pointer ||
        memory_kind_of(pointer) != kind)
        return leave(cudaErrorInvalidValue);
    if ((error = device_wait(kind == MEMORY_DEVICE ? allocation->gpu : emulator_current_gpu())))
        return leave(error);
    *find_link((uintptr_t)pointer) = allocation->next;
    if (kind == MEMORY_DEVICE)
        used_bytes[allocation->gpu] -= allocation->region.bytes;
    munmap(allocation->region.host, allocation->region.bytes);
    free(allocation);
    return leave(cudaSuccess);
}

cudaError_t cudaFree(void *pointer)
{
    return release(pointer, MEMORY_DEVICE);
}

cudaError_t cudaFreeHost(void *pointer)
{
    return release(pointer, MEMORY_PINNED);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    cudaError_t error = enter_context();
    if (error)
        return leave(error);
    *total = node_get()->memory_bytes;
    *available = *total - used_bytes[emulator_current_gpu()];
    return leave(cudaSuccess);
}
