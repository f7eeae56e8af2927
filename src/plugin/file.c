/* A plug-in's file: its kind, its digest and its name. */
#include "config.h"

#include "src/plugin/source.h"

#include "src/support/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE_MEBIBYTES = 16 };

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), 0) == 0;
}

static bool is_source(const char *path)
{
    return is_named(path, "*.c") || is_named(path, "*.cu");
}

bool cm_is_plugin_path(const char *path)
{
    return is_source(path) || is_named(path, "*.so") || is_named(path, "*.so.[0-9]*");
}

static void digest_bytes(uint64_t *digest, const char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *digest = cm_hash(*digest, (unsigned char)bytes[i]);
}

static bool digest_file(uint64_t *digest, const char *path, struct cm_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    char bytes[1 << 14];
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, file));)
        digest_bytes(digest, bytes, count);
    bool ok = !ferror(file) || cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return ok;
}

/* Adds the text to the digest, and gives it without its comments, to free; or NULL. */
static char *read_code(uint64_t *digest, const char *path, struct cm_error *error)
{
    char *text = cm_read_verbatim(path, LARGEST_SOURCE_MEBIBYTES, error);
    if (text) {
        digest_bytes(digest, text, strlen(text) + 1);
        cm_blank_comments(text);
    }
    return text;
}

/* Lists those that lie where the compiler looks first, and that are not listed yet. */
static void list_headers(const char *path, const char *code, struct cm_words *headers)
{
    struct cm_words names = {0};
    cm_read_includes(code, &names);
    for (int i = 0; i < names.count; i++) {
        int folder = *names.items[i] == '/' ? 0 : (int)(basename(path) - path);
        char *beside = cm_format("%.*s%s", folder, path, names.items[i]);
        char *header = cm_is_regular_file(beside) ? realpath(beside, NULL) : NULL;
        int seen = 0;
        while (header && seen < headers->count && strcmp(headers->items[seen], header) != 0)
            seen++;
        if (header && seen == headers->count)
            cm_words_add(headers, "%s", header);
        free(header);
        free(beside);
    }
    cm_words_free(&names);
}

static bool digest_headers(struct cm_plugin_file *file, const char *code, struct cm_error *error)
{
    struct cm_words *headers = &file->headers;
    list_headers(file->path, code, headers);
    bool ok = true;
    for (int i = 0; ok && i < headers->count; i++) {
        char *text = read_code(&file->digest, headers->items[i], error);
        if ((ok = text))
            list_headers(headers->items[i], text, headers);
        free(text);
    }
    return ok;
}

static bool read_source(struct cm_plugin_file *file, struct cm_error *error)
{
    const char *flags = cm_plugin_flags(file->backend);
    digest_bytes(&file->digest, flags, strlen(flags));
    char *code = read_code(&file->digest, file->path, error);
    bool ok = code && digest_headers(file, code, error) && cm_read_declarations(code, file, error);
    free(code);
    return ok;
}

bool cm_plugin_read(const char *path, struct cm_plugin_file *file, struct cm_error *error)
{
    *file = (struct cm_plugin_file){.path = cm_format("%s", path),
                                    .is_source = is_source(path),
                                    .backend = is_named(path, "*.cu") ? CM_CUDA : CM_CPU,
                                    .variants = 1};
    struct stat status;
    if (stat(path, &status) != 0)
        return cm_error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode) || !cm_is_plugin_path(path))
        return cm_error_set(error, "%s is no plug-in: that is a .c, .cu or .so file", path);
    return file->is_source ? read_source(file, error) : digest_file(&file->digest, path, error);
}

void cm_plugin_file_free(struct cm_plugin_file *file)
{
    for (int i = 0; i < file->parameter_count; i++) {
        free(file->parameters[i].name);
        cm_words_free(&file->parameters[i].values);
    }
    cm_words_free(&file->headers);
    free(file->path);
    *file = (struct cm_plugin_file){0};
}

const char *cm_plugin_value(const struct cm_plugin_file *file, int variant, int parameter)
{
    for (int i = file->parameter_count - 1; i > parameter; i--)
        variant /= file->parameters[i].values.count;
    const struct cm_words *values = &file->parameters[parameter].values;
    return values->items[variant % values->count];
}

char *cm_plugin_name(const struct cm_plugin_file *file, int variant)
{
    struct cm_words parts = {0};
    cm_words_add(&parts, "%s", basename(file->path));
    for (int i = 0; i < file->parameter_count; i++)
        cm_words_add(&parts, "%c%s=%s%s", i ? ',' : '[', file->parameters[i].name,
                     cm_plugin_value(file, variant, i), i + 1 == file->parameter_count ? "]" : "");
    cm_words_add(&parts, "#%016" PRIx64, file->digest);
    char *name = cm_words_join(&parts, "");
    cm_words_free(&parts);
    /* Blanks separate the words of a case's key. */
    for (char *at = name; *at; at++)
        *at = (unsigned char)*at <= ' ' || *at == 0x7f ? '_' : *at;
    cm_repair_utf8(name);
    return name;
}
