/* Whatever is read as a config.json is a model that can be counted, and all else says why not. */
#include "config.h"

#include "src/plan/models.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = cm_format("%.*s", (int)size, (const char *)data);
    struct cm_model m;
    struct cm_error error = {0};
    bool read = cm_parse_model_config(text, &m, &error);
    assert(read != cm_error_is_set(&error));
    if (read) {
        assert(m.layers > 0 && m.hidden > 0 && m.ffn > 0 && m.vocab > 0 && m.top_k <= m.experts);
        assert(m.heads % m.kv_heads == 0 && m.head_dim > 0 && m.head_dim % 2 == 0);
        assert(cm_model_parameters(&m) > m.layers);
        json_decref(cm_model_shape(&m));
    }
    free(text);
    return 0;
}
