/*
 * Prints the driver's version, then the name of each GPU, a line for each. nvidia-smi would not
 * do: it ignores CUDA_VISIBLE_DEVICES, and containers may lack it.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void check(cudaError_t status)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "no GPU can be used: %s\n", cudaGetErrorString(status));
    exit(EXIT_FAILURE);
}

/* NVML comes with the driver, and some toolkits lack its header. */
static void print_driver(void)
{
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    int (*init)(void) = nvml ? dlsym(nvml, "nvmlInit_v2") : NULL;
    int (*version)(char *, unsigned) = nvml ? dlsym(nvml, "nvmlSystemGetDriverVersion") : NULL;
    char text[80];
    int known = init && version && init() == 0 && version(text, sizeof text) == 0;
    int cuda;
    check(cudaDriverGetVersion(&cuda));
    printf("%s (CUDA %d.%d)\n", known ? text : "unknown", cuda / 1000, cuda % 1000 / 10);
}

int main(void)
{
    int count;
    check(cudaGetDeviceCount(&count));
    print_driver();
    for (int gpu = 0; gpu < count; gpu++) {
        struct cudaDeviceProp properties;
        check(cudaGetDeviceProperties(&properties, gpu));
        puts(properties.name);
    }
    return EXIT_SUCCESS;
}
