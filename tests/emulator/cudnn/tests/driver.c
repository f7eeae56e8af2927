/*
 * All that the real cuDNN needs of a driver to finish a plan: it loads a kernel, and never runs it.
 * These leave their later arguments unseen, so the driver's header is left out.
 */
static char anything;

int cuLibraryLoadData(void **library)
{
    *library = &anything;
    return 0;
}

int cuLibraryGetKernel(void **kernel)
{
    *kernel = &anything;
    return 0;
}

int cuLibraryUnload(void)
{
    return 0;
}
