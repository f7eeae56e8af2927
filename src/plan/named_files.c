#include "config.h"

#include "src/plan/named_files.h"

#include "src/support/files.h"
#include "src/support/text.h"

enum { LARGEST_MEBIBYTES = 256 };

static struct named_file {
    struct cm_text_file file;
    char *given_path;
    uint64_t digest;
} * files;
static int64_t file_count;

int64_t cm_name_file(const char *path, struct cm_error *error)
{
    for (int64_t i = 0; i < file_count; i++)
        if (strcmp(files[i].given_path, path) == 0)
            return i + 1;
    char *text = cm_read_untidy_text(path, LARGEST_MEBIBYTES, error);
    if (!text)
        return -1;
    /* Of the text as it was saved, as in the keys of results that exist. */
    uint64_t digest = cm_hash_text(0, text);
    cm_tidy_text(text);
    char *shown = cm_format("%s", path);
    cm_repair_utf8(shown);
    files = cm_reallocate(files, file_count + 1, sizeof *files);
    files[file_count] = (struct named_file){{shown, text}, cm_format("%s", path), digest};
    return ++file_count;
}

const struct cm_text_file *cm_named_file(int64_t number)
{
    return number ? &files[number - 1].file : NULL;
}

uint64_t cm_named_file_digest(int64_t number)
{
    return files[number - 1].digest;
}
