#include "config.h"

#include "src/plan/models.h"

#include "src/support/files.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONFIG_NAME "config.json"
#define LLAMA_3_1                                                                                  \
    .vocab = 128256, .kv_heads = 8, .head_dim = 128, .norm_epsilon = 1e-5, .rope_theta = 500000,   \
    .rope_factor = 8, .rope_low_factor = 1, .rope_high_factor = 4, .rope_original_length = 8192

const char *const cm_preset_names[] = {"tiny", "llama3.1-8b", "llama3.1-70b", "llama3.1-405b",
                                       NULL};
static const struct cm_model presets[] = {
    {.layers = 8,
     .hidden = 256,
     .ffn = 512,
     .vocab = 512,
     .heads = 8,
     .kv_heads = 4,
     .head_dim = 64,
     .norm_epsilon = 1e-5,
     .rope_theta = 10000},
    {.layers = 32, .hidden = 4096, .ffn = 14336, .heads = 32, LLAMA_3_1},
    {.layers = 80, .hidden = 8192, .ffn = 28672, .heads = 64, LLAMA_3_1},
    {.layers = 126, .hidden = 16384, .ffn = 53248, .heads = 128, LLAMA_3_1},
};
enum { PRESETS = CM_LENGTH(presets) };

/* Numbered on from the presets. */
static struct read_model {
    struct cm_model shape;
    char *name, *path;
} * read_models;
static int64_t read_count;
static json_t *files; /* several may have one shape */

const struct cm_model *cm_named_model(int64_t number)
{
    return number <= PRESETS ? &presets[number - 1] : &read_models[number - PRESETS - 1].shape;
}

const char *cm_model_name(int64_t number)
{
    return number <= PRESETS ? cm_preset_names[number - 1] : read_models[number - PRESETS - 1].name;
}

const char *cm_model_path(int64_t number)
{
    return number <= PRESETS ? NULL : read_models[number - PRESETS - 1].path;
}

const char *cm_model_file(int index)
{
    return json_string_value(json_array_get(files, index));
}

static void note_file(const char *path)
{
    for (int i = 0; cm_model_file(i); i++)
        if (strcmp(cm_model_file(i), path) == 0)
            return;
    files = files ? files : json_array();
    json_array_append_new(files, json_string_nocheck(path));
}

static uint64_t digest_of(const struct cm_model *model)
{
    json_t *shape = cm_model_shape(model);
    char *text = json_dumps(shape, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    uint64_t digest = cm_hash_text(0, text);
    free(text);
    json_decref(shape);
    return digest;
}

struct cm_word cm_model_word(int64_t number)
{
    struct cm_word word;
    if (number <= PRESETS)
        cm_copy_text(word.text, sizeof word.text, cm_model_name(number));
    else
        snprintf(word.text, sizeof word.text, "#%016" PRIx64, digest_of(cm_named_model(number)));
    return word;
}

static const char *after(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

/* "meta-llama/Meta-Llama-3.1-8B" and "llama3_1-8b" both give "llama318b". */
static struct cm_word plain_spelling(const char *name)
{
    struct cm_word word = {""};
    size_t length = 0;
    for (name = after(after(name, "meta-llama/"), "meta-"); *name; name++)
        if (!strchr("-_. ", *name) && length + 1 < sizeof word.text)
            word.text[length++] = (char)tolower((unsigned char)*name);
    return word;
}

/* Its number, or 0. An instruction-tuned model has its base's shape. */
static int64_t find_preset(const char *name)
{
    struct cm_word given = plain_spelling(name);
    for (int i = 0; i < PRESETS; i++) {
        const char *rest = after(given.text, plain_spelling(cm_preset_names[i]).text);
        if (rest != given.text && !*after(rest, "instruct"))
            return i + 1;
    }
    return 0;
}

/* Cuts the last part off a path, and gives it. */
static char *cut_last(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash ? slash + 1 : path;
}

/* The file's stem; for a config.json its folder, or its repository in the Hub's cache. To free. */
static char *short_name(const char *path)
{
    char *folder = cm_format("%s", path), *name = cut_last(folder), *real = NULL;
    if (strcmp(name, CONFIG_NAME) == 0 &&
        (real = realpath(name == folder ? "." : folder, NULL)) != NULL) {
        char *snapshots = strstr(real, "/snapshots/");
        bool cached = snapshots && strstr(real, "/models--");
        if (cached)
            *snapshots = '\0';
        name = cut_last(real);
        while (cached && strstr(name, "--"))
            name = strstr(name, "--") + 2;
    }
    char *suffix = strrchr(name, '.');
    if (suffix && strcasecmp(suffix, ".json") == 0)
        *suffix = '\0';
    name = cm_format("%.40s", name);
    free(real);
    free(folder);
    return name;
}

static int64_t keep(const struct cm_model *shape, const char *path)
{
    uint64_t digest = digest_of(shape);
    for (int64_t number = 1; number <= PRESETS + read_count; number++)
        if (digest_of(cm_named_model(number)) == digest)
            return number;
    /* The digest keeps a file that was edited apart from what it was, wherever names are compared.
     */
    char *stem = short_name(path);
    struct read_model model = {*shape, cm_format("%s#%04" PRIx64, stem, digest >> 48),
                               cm_format("%s", path)};
    free(stem);
    cm_repair_utf8(model.name);
    cm_repair_utf8(model.path);
    read_models = cm_reallocate(read_models, read_count + 1, sizeof *read_models);
    read_models[read_count++] = model;
    return PRESETS + read_count;
}

static int64_t read_model(const char *given, struct cm_error *error)
{
    struct stat status;
    bool is_folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    bool has_slash = given[strlen(given) - 1] == '/';
    char *path = cm_format("%s%s", given,
                           !is_folder  ? ""
                           : has_slash ? CONFIG_NAME
                                       : "/" CONFIG_NAME);
    char *text = cm_read_text(path, error);
    note_file(path);
    struct cm_model shape;
    int64_t number = text && cm_parse_model_config(text, &shape, error) ? keep(&shape, path) : -1;
    free(text);
    free(path);
    return number;
}

int64_t cm_name_model(const char *name, struct cm_error *error)
{
    int preset = cm_find_name(name, cm_preset_names);
    if (preset >= 0)
        return preset + 1;
    if (access(name, F_OK) == 0 || strchr("./~", *name) || strcasestr(name, ".json"))
        return read_model(name, error);
    int64_t number = find_preset(name);
    if (number)
        return number;
    cm_error_set(error, "there is no such file, folder or preset. Give the path of a " CONFIG_NAME
                        " (nothing is downloaded), or one of");
    cm_list_names(error, cm_preset_names);
    return -1;
}
