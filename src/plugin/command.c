/* The compiler's command for a plug-in's source. */
#include "config.h"

#include "src/plugin/source.h"

#include "src/support/files.h"

#include <stdlib.h>
#include <unistd.h>

#define BLANKS " \t\n"

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && value[strspn(value, BLANKS)] ? value : otherwise;
}

const char *cm_plugin_flags(enum cm_backend backend)
{
    return setting(backend == CM_CUDA ? "CLUSTERMARK_NVCCFLAGS" : "CLUSTERMARK_CFLAGS", "");
}

/* Beside the templates in a source tree, above them in a moved installation, or as configured. */
static void add_header_folder(struct cm_words *words)
{
    static const char *const ways[] = {"../include", "../../../include"};
    char *templates = cm_data_path("templates"), *folder = NULL;
    for (int i = 0; i < CM_LENGTH(ways) && !folder; i++) {
        char *way = cm_format("%s/%s", templates, ways[i]);
        char *header = cm_format("%s/clustermark/plugin.h", way);
        folder = cm_is_regular_file(header) ? realpath(way, NULL) : NULL;
        free(header);
        free(way);
    }
    cm_words_add(words, "-I%s", folder ? folder : CM_INCLUDEDIR);
    free(folder);
    free(templates);
}

static void start_c(struct cm_words *words)
{
    cm_words_split(words, setting("CC", "cc"), BLANKS);
    cm_words_split(words, "-O3 -g -fopenmp -shared -fPIC -Werror=implicit-function-declaration",
                   BLANKS);
#if defined __x86_64__
    cm_words_add(words, "-march=native");
#elif defined __aarch64__
    cm_words_add(words, "-mcpu=native");
#endif
}

/* The program's own nvcc comes first, since a plug-in shares its runtime. */
static void start_cuda(struct cm_words *words, int capability)
{
    cm_words_split(words, setting("NVCC", ""), BLANKS);
    if (words->count == 0)
        cm_words_add(words, "%s", access(CM_NVCC, X_OK) == 0 ? CM_NVCC : "nvcc");
    cm_words_split(words, "-O3 -lineinfo -std=c++17 -cudart shared -shared -Xcompiler -fPIC",
                   BLANKS);
    /* From Hopper on, the instructions that only one model has need the "a". */
    bool specific = capability >= 90;
    const char *a = specific ? "a" : "";
    cm_words_add(words, "-gencode=arch=compute_%d%s,code=[sm_%d%s,compute_%d%s]", capability, a,
                 capability, a, capability, a);
}

struct cm_words cm_plugin_command(const struct cm_plugin_file *file, int variant, int capability,
                                  const char *output)
{
    struct cm_words words = {0};
    if (file->backend == CM_CUDA)
        start_cuda(&words, capability);
    else
        start_c(&words);
    add_header_folder(&words);
    for (int i = 0; i < file->parameter_count; i++)
        cm_words_add(&words, "-D%s=%s", file->parameters[i].name,
                     cm_plugin_value(file, variant, i));
    /* Or a compiler would take the name for an option, or for a file of options. */
    cm_words_add(&words, "%s%s", strchr("-@", *file->path) ? "./" : "", file->path);
    cm_words_add(&words, "-o");
    cm_words_add(&words, "%s", output);
    cm_words_split(&words, cm_plugin_flags(file->backend), BLANKS);
    cm_words_add(&words, "-lm");
    return words;
}
