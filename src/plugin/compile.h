/* Compiling a plug-in's source for `run`, with no limit but the watchdog's. */
#ifndef CM_PLUGIN_COMPILE_H
#define CM_PLUGIN_COMPILE_H

#include "src/plugin/plugin.h"

struct cm_library_image {
    char *bytes; /* to free; NULL if there is none */
    size_t size;
};

/* The first variant. The compiler's messages go to standard error, and no file is left. */
struct cm_library_image cm_plugin_compile(const struct cm_plugin_file *, int capability,
                                          struct cm_error *);
/* What a compiler has made of the file. */
struct cm_library_image cm_plugin_read_image(const struct cm_plugin_file *, const char *path,
                                             struct cm_error *);
/*
 * As cm_plugin_open, from memory: so no folder need be shared, or allow programs to run. Frees the
 * image. For an empty one it gives NULL, and no cause.
 */
void *cm_plugin_open_image(const struct cm_plugin_file *, struct cm_library_image,
                           struct cm_error *);

#endif
