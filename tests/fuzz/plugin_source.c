/* Whatever a plug-in's source declares, each of its variants has a name of its own. */
#include "config.h"

#include "src/plugin/source.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = cm_format("%.*s", (int)size, (const char *)data);
    size_t length = strlen(text);
    cm_blank_comments(text);
    assert(strlen(text) == length);

    struct cm_plugin_file file = {cm_format("a.c"), .variants = 1};
    struct cm_error error = {0};
    cm_read_includes(text, &file.headers);
    bool read = cm_read_declarations(text, &file, &error);
    assert(read != cm_error_is_set(&error));
    assert(file.variants >= 1 && file.variants <= CM_MOST_PLUGIN_VARIANTS);
    char *first = cm_plugin_name(&file, 0), *last = cm_plugin_name(&file, file.variants - 1);
    assert((strcmp(first, last) == 0) == (file.variants == 1));
    free(first);
    free(last);
    cm_plugin_file_free(&file);
    free(text);
    return 0;
}
