/* The code that a program registers as it starts. It is loaded on first use. */
#include "tests/emulator/cudart/fatbin.h"
#include "tests/emulator/cudart/runtime.h"

struct module {
    const struct fatbin *fatbin;
    struct ptx_module *ptx;
    unsigned architecture;
    void *variables[NODE_MAX_GPUS];
};

struct fatbin_wrapper {
    uint32_t magic, version;
    const struct fatbin *fatbin;
};

static struct function *functions;

EXPORTED struct module *__cudaRegisterFatBinary(const struct fatbin_wrapper *wrapper)
{
    if (wrapper->fatbin->magic != FATBIN_MAGIC)
        node_fatal("this format of embedded device code is not modelled");
    struct module *module = node_allocate(1, sizeof *module);
    module->fatbin = wrapper->fatbin;
    return module;
}

/* This and the next four ignore the arguments that they do not name. */
EXPORTED void __cudaRegisterFunction(struct module *module, const void *host_stub, const char *name)
{
    struct function *function = node_allocate(1, sizeof *function);
    lock_runtime();
    *function = (struct function){functions, module, host_stub, name};
    functions = function;
    unlock_runtime();
}

/* Kernels find their variables in the PTX, and the host's access to them is not modelled. */
EXPORTED void __cudaRegisterVar(void)
{
}

EXPORTED void __cudaRegisterFatBinaryEnd(void)
{
}

EXPORTED void __cudaUnregisterFatBinary(void)
{
}

EXPORTED char __cudaInitModule(void)
{
    node_fatal("managed variables are not modelled");
}

/* PTX for sm_90a and its like is for that architecture alone. */
static bool runs_on(const struct fatbin_entry *entry, unsigned device)
{
    if (entry->architecture >= device || entry->architecture < 90)
        return entry->architecture <= device;
    char target[32], *text = fatbin_text(entry);
    snprintf(target, sizeof target, ".target sm_%ua", entry->architecture);
    bool is_specific = strstr(text, target);
    free(text);
    return !is_specific;
}

/* The driver takes the newest code that is not newer than the device. */
static cudaError_t load_module(struct module *module)
{
    unsigned device = node_get()->architecture;
    const struct fatbin_entry *best = NULL;
    bool has_machine_code = false;
    for (const struct fatbin_entry *entry = NULL; (entry = fatbin_next(module->fatbin, entry));) {
        has_machine_code |= entry->kind == FATBIN_MACHINE_CODE && entry->architecture == device;
        if (entry->kind == FATBIN_PTX && runs_on(entry, device) &&
            (!best || entry->architecture > best->architecture))
            best = entry;
    }
    if (has_machine_code && (!best || best->architecture != device))
        node_fatal("machine code is not modelled, and that for sm_%u comes without its PTX",
                   device);
    if (!best)
        return cudaErrorNoKernelImageForDevice;
    module->architecture = best->architecture;
    module->ptx = ptx_load(fatbin_text(best));
    return cudaSuccess;
}

cudaError_t load_function(const void *handle, struct function **result)
{
    struct function *function = functions;
    while (function && function->host_stub != handle)
        function = function->next;
    if (!(*result = function))
        return cudaErrorInvalidDeviceFunction;
    if (function->kernel)
        return cudaSuccess;
    cudaError_t error = function->module->ptx ? cudaSuccess : load_module(function->module);
    if (error || !(function->kernel = ptx_find_kernel(function->module->ptx, function->name)))
        return error ? error : cudaErrorInvalidDeviceFunction;
    function->architecture = function->module->architecture;
    size_t static_bytes = ptx_signature(function->kernel)->shared_bytes;
    for (int gpu = 0; gpu < NODE_MAX_GPUS; gpu++)
        function->dynamic_shared_limit[gpu] =
            architecture_limits()->sharedMemPerBlock - static_bytes;
    return cudaSuccess;
}

cudaError_t load_variables(struct module *module, int gpu, uint64_t *address)
{
    size_t bytes;
    const unsigned char *image = ptx_variables(module->ptx, &bytes);
    if (bytes && !module->variables[gpu]) {
        cudaError_t error = allocate_on_device(gpu, bytes, &module->variables[gpu]);
        if (error)
            return error;
        memcpy(emulator_memory(gpu, module->variables[gpu], bytes), image, bytes);
    }
    *address = (uintptr_t)module->variables[gpu];
    return cudaSuccess;
}
