/* Plug-ins: reading their files, compiling and loading them. docs/plugins.md is their manual. */
#ifndef CM_PLUGIN_H
#define CM_PLUGIN_H

#include "src/support/words.h"

#include <clustermark/plugged.h>

/* ---- Operations ---- */

/* Ended by NULL. Each is also the name of the workload that measures it. */
extern const char *const cm_plugin_operations[];
/* The operation whose plug-ins this workload takes, or NULL. */
const char *cm_plugin_operation_of(const struct cm_workload *);
/* A working source, to free; or NULL and the cause. */
char *cm_plugin_template(const char *operation, enum cm_backend, struct cm_error *);

/* ---- Files. Nothing of a file is run to learn this. ---- */

/* By its name's ending: .c, .cu, .so, or .so and a version. */
bool cm_is_plugin_path(const char *path);

enum { CM_MOST_PLUGIN_PARAMETERS = 16, CM_MOST_PLUGIN_VARIANTS = 100000 };

struct cm_plugin_file {
    char *path;
    /* Of its bytes; for a source, also of the headers beside it and of the user's flags. */
    uint64_t digest;
    bool is_source;

    /* Only for a source. */
    enum cm_backend backend;
    const char *operation;   /* one of cm_plugin_operations; NULL if its text does not show one */
    struct cm_words headers; /* the real paths of those in the digest */
    int parameter_count;
    struct cm_plugin_parameter {
        char *name;
        struct cm_words values;
    } parameters[CM_MOST_PLUGIN_PARAMETERS];

    /* Combinations of the parameters' values, at least 1. Variant 0 has the first of each. */
    int variants;
};

/* Free it even if this fails. What was learnt before the failure, such as the digest, is kept. */
bool cm_plugin_read(const char *path, struct cm_plugin_file *, struct cm_error *);
void cm_plugin_file_free(struct cm_plugin_file *);
/* The last parameter varies fastest. */
const char *cm_plugin_value(const struct cm_plugin_file *, int variant, int parameter);
/*
 * What a row's `impl` and a case's key call it, to free: "mine.cu#0123456789abcdef", or with
 * parameters "mine.cu[TILE=32,STAGES=2]#0123456789abcdef". Valid UTF-8, without blanks.
 */
char *cm_plugin_name(const struct cm_plugin_file *, int variant);

/* ---- Compiling ---- */

/*
 * The command, for execvp, that makes the library `output` of a source: for this machine's CPU, or
 * for a GPU of this compute capability (80, 90, ...). The caller frees the words.
 */
struct cm_words cm_plugin_command(const struct cm_plugin_file *, int variant, int capability,
                                  const char *output);

/* ---- Loading ---- */

/* It stays for as long as the program runs. */
struct cm_plugin {
    struct cm_impl impl;   /* first, so that a case leads back here */
    int64_t value;         /* of a spec's `impl` parameter, for a workload that takes it */
    const char *operation; /* one of cm_plugin_operations; may be NULL until it is loaded */

    /* NULL until it is loaded; then all but `run` are optional. */
    const char *(*check)(const void *, struct clustermark_context *);
    const char *(*pack)(const void *, const struct clustermark_context *, void *);
    const char *(*prepare)(const void *, struct clustermark_context *);
    const char *(*run)(const void *, const struct clustermark_context *);
    void (*release)(const struct clustermark_context *);
};

/* One that is not loaded yet. Until it is, it accepts every problem and can run none. */
struct cm_plugin *cm_plugin_new(const struct cm_plugin_file *, int variant);
/* The one with this value of `impl`; NULL for any other value. */
struct cm_plugin *cm_plugin_of(int64_t value);

/*
 * Loads `library`, which is the file itself or what was compiled of it. That runs its constructors.
 * Refuses one for a newer header, and a source that declares another back end than its ending's.
 * The plug-in is NULL on failure.
 */
struct cm_plugin *cm_plugin_load(const struct cm_plugin_file *, int variant, const char *library,
                                 struct cm_error *);
/* Its two steps, for a plug-in that exists already. The first gives dlopen's handle, or NULL. */
void *cm_plugin_open(const struct cm_plugin_file *, const char *library, struct cm_error *);
bool cm_plugin_bind(struct cm_plugin *, const struct cm_plugin_file *, void *handle,
                    struct cm_error *);

#endif
