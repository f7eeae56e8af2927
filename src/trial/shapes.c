#include "config.h"

#include "src/trial/shapes.h"

#include "src/plan/request.h"

#include <stdlib.h>
#include <strings.h>

#define ROWS_SHAPES(width)                                                                         \
    "rows=64 " width "=1024", "rows=16 " width "=256", "rows=7 " width "=203",                     \
    {                                                                                              \
        "rows=37 " width "=53", "rows=1 " width "=1", "rows=131 " width "=3",                      \
            "rows=1 " width "=1031", "rows=9 " width "=520", "rows=33 " width "=64"                \
    }

/* Sizes lie just past the usual tiles and vectors, at 1, and at multiples of only 8 or 16. */
static const struct cm_gate_shapes all_shapes[] = {
    {"gemm",
     "m=128 n=128 k=128",
     "m=64 n=64 k=64",
     "m=19 n=35 k=202",
     {"m=37 n=53 k=71", "m=1 n=1 k=1", "m=1 n=131 k=33", "m=259 n=1 k=17", "m=129 n=65 k=3",
      "m=5 n=7 k=1031", "m=40 n=24 k=48", "m=17 n=144 k=96", "m=128 n=256 k=32"},
     "m=16 n=16 k=4096",
     "m=128 n=128 k=64"},
    {"quant_gemm",
     "m=8 n=256 k=512",
     "m=16 n=64 k=256",
     "m=3 n=35 k=202",
     {"m=7 n=53 k=171", "m=1 n=1 k=1", "m=1 n=131 k=384", "m=67 n=17 k=33", "m=19 n=48 k=160"},
     "m=4 n=16 k=4096"},
    {"attention",
     "seq=64",
     "batch=1 heads=1 kv_heads=1 seq=64",
     "batch=1 heads=1 kv_heads=1 seq=37",
     {"batch=1 heads=3 kv_heads=1 seq=19", "batch=1 heads=1 kv_heads=1 seq=1",
      "batch=3 heads=4 kv_heads=2 seq=5", "batch=1 heads=1 kv_heads=1 seq=131"}},
    {"decode_attention",
     "batch=4 seq=128",
     "batch=2 heads=4 kv_heads=2 seq=64",
     "batch=2 heads=2 kv_heads=1 seq=37",
     {"batch=3 heads=3 kv_heads=1 seq=37", "batch=1 heads=1 kv_heads=1 seq=1",
      "batch=5 heads=6 kv_heads=3 seq=7", "batch=2 heads=8 kv_heads=1 seq=131"},
     "batch=1 heads=1 kv_heads=1 seq=1031"},
    {"rmsnorm", ROWS_SHAPES("width"), "rows=2 width=8192"},
    {"softmax", ROWS_SHAPES("width"), "rows=2 width=8192"},
    {"swiglu", ROWS_SHAPES("width")},
    {"adamw", ROWS_SHAPES("width")},
    {"cross_entropy", ROWS_SHAPES("vocab"), "rows=2 vocab=8192"},
    {"embedding",
     "rows=256 width=256 vocab=512",
     "rows=32 width=64 vocab=64",
     "rows=19 width=35 vocab=7",
     {"rows=37 width=53 vocab=71", "rows=1 width=1 vocab=1", "rows=131 width=3 vocab=5",
      "rows=3 width=1031 vocab=7", "rows=9 width=72 vocab=259"},
     "rows=2048 width=8 vocab=2"},
    {"rope",
     "heads=4 seq=128",
     "batch=1 heads=4 seq=16 head_dim=64 position=0",
     "batch=1 heads=3 seq=5 position=3",
     {"batch=3 heads=5 seq=7 head_dim=26 position=11",
      "batch=1 heads=1 seq=1 head_dim=2 position=1", "batch=1 heads=3 seq=37 position=0",
      "batch=2 heads=1 seq=3 head_dim=264 position=5"}},
    {"stream",
     "size=256K",
     "size=32K",
     NULL,
     {"size=8248", "size=8", "size=24", "size=1048", "size=4112", "size=65544"}},
};

const struct cm_gate_shapes *cm_gate_shapes(const struct cm_workload *workload)
{
    static const struct cm_gate_shapes none;
    for (int i = 0; i < CM_LENGTH(all_shapes); i++)
        if (strcmp(all_shapes[i].operation, workload->name) == 0)
            return &all_shapes[i];
    return &none;
}

struct size {
    struct cm_word setting, key;
    int64_t value;
};

/* Takes the first of the text's "key=value"; false if it has none. */
static bool next_size(const char **text, struct size *size)
{
    size_t length = *text ? strcspn(*text, " ") : 0;
    if (length == 0)
        return false;
    struct cm_error ignored = {0};
    cm_copy_text(size->setting.text, length + 1, *text);
    cm_copy_text(size->key.text, strcspn(*text, "=") + 1, *text);
    cm_parse_integer(strchr(size->setting.text, '=') + 1, &size->value, &ignored);
    *text += length + ((*text)[length] == ' ');
    return true;
}

struct cm_spec cm_with_sizes(const struct cm_spec *spec, const char *sizes)
{
    /* These would only make a small shape slow, or name a model that it is not of. */
    const char *ceilings = "batch=3 groups=3 gap=0 cache=0 model=0 projection=0";
    struct cm_spec resized = *spec;
    struct size size;
    while (next_size(&ceilings, &size)) {
        int index = cm_param_index(spec->workload, size.key.text);
        if (index >= 0 && (size.value == 0 || resized.values[index] > size.value))
            resized.values[index] = size.value;
    }
    int prefix = cm_param_index(spec->workload, "prefix");
    if (prefix >= 0 && resized.values[prefix] > 0)
        resized.values[prefix] = resized.values[cm_param_index(spec->workload, "page_size")];
    while (next_size(&sizes, &size))
        resized.values[cm_param_index(spec->workload, size.key.text)] = size.value;
    return resized;
}

char *cm_shape_text(const struct cm_spec *spec)
{
    char *whole = cm_spec_text(spec, false);
    char *text = cm_format("%s", whole + strlen(spec->workload->name) + 1);
    free(whole);
    return text;
}

static bool is_set(const struct cm_trial_request *request, const char *key)
{
    size_t length = strlen(key);
    for (int i = 0; i < request->setting_count; i++)
        if (strncasecmp(request->settings[i], key, length) == 0 &&
            request->settings[i][length] == '=')
            return true;
    return false;
}

bool cm_trial_plan(const struct cm_trial_request *request, const struct cm_workload *workload,
                   struct cm_plan *plan, struct cm_error *error)
{
    if (is_set(request, "impl"))
        return cm_error_set(error, "impl cannot be given: the candidates are the implementations");
    const struct cm_workload *only[] = {workload, NULL};
    struct cm_request asked = {
        .registry = &(struct cm_registry){only},
        .backend = request->backend,
        .name = workload->name,
        .settings = cm_allocate(request->setting_count + CM_MAX_PARAMS, sizeof(char *)),
        .sampling = request->sampling,
    };
    for (int i = 0; i < request->setting_count; i++)
        asked.settings[asked.setting_count++] = request->settings[i];

    struct size sizes[CM_MAX_PARAMS], *size = sizes;
    const char *defaults = request->backend == CM_CPU ? cm_gate_shapes(workload)->on_cpus : NULL;
    for (; next_size(&defaults, size); size++) {
        int index = cm_param_index(workload, size->key.text);
        bool of_model = cm_param_at(workload, index)->of_model && is_set(request, "model");
        if (!is_set(request, size->key.text) && !of_model)
            asked.settings[asked.setting_count++] = size->setting.text;
    }
    bool ok = cm_request_plan(&asked, plan, error);
    cm_plan_drop_repeats(plan);
    free(asked.settings);
    return ok;
}
