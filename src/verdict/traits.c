/*
 * How a case's figures are to be read. Its workload says so in the metrics. The names here are for
 * imports and for files from before it did, so a new workload goes in none of these lists.
 */
#include "config.h"

#include "src/verdict/evidence.h"

#include "src/device/peaks.h"
#include "src/support/text.h"

#include <string.h>

static bool is_among(const char *name, const char *const *names)
{
    return name && cm_find_name(name, names) >= 0;
}

#define IS_AMONG(name, ...) is_among(name, (const char *const[]){__VA_ARGS__, NULL})

static const char *word_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static void note_departure(struct cm_past_case *c, const char *name, bool plain)
{
    if (!plain && json_object_get(c->params, name))
        json_array_append_new(c->variant, json_string(name));
}

static void assume_variant(struct cm_past_case *c)
{
    const json_t *params = c->params;
    if (IS_AMONG(c->workload, "gemm", "power_step", "soak", "pipelined_gemm")) {
        note_departure(c, "impl", IS_AMONG(word_of(params, "impl"), "cublaslt", "blas"));
        note_departure(c, "model", IS_AMONG(word_of(params, "model"), "none"));
        note_departure(c, "trans", IS_AMONG(word_of(params, "trans"), "tn"));
        note_departure(c, "batch", cm_json_number(params, "batch") == 1);
        note_departure(c, "groups", cm_json_number(params, "groups") == 1);
        note_departure(c, "gap", cm_json_number(params, "gap") == 0);
        note_departure(c, "fast_accum", json_is_false(json_object_get(params, "fast_accum")));
    } else if (IS_AMONG(c->workload, "attention", "decode_attention", "ring_attention",
                        "ulysses_attention")) {
        note_departure(c, "impl", IS_AMONG(word_of(params, "impl"), "mma", "simd"));
        note_departure(c, "model", IS_AMONG(word_of(params, "model"), "none"));
        note_departure(c, "pass", IS_AMONG(word_of(params, "pass"), "forward"));
    }
}

/* The first release's collectives had no choice of these, and its files do not state them. */
static void assume_params(struct cm_past_case *c)
{
    bool reduces = IS_AMONG(c->workload, "all_reduce", "reduce_scatter");
    if (c->launch->imported || json_object_get(c->params, "group") ||
        !(reduces || IS_AMONG(c->workload, "all_gather", "sendrecv")))
        return;
    json_object_set_new(c->params, "group", json_string("world"));
    if (reduces)
        json_object_set_new(c->params, "op", json_string("sum"));
}

static void assume_traits(struct cm_past_case *c)
{
    const char *traffic = word_of(c->params, "traffic");
    c->in_bytes |= IS_AMONG(c->workload, "quant_gemm", "decode_attention", "rmsnorm", "softmax",
                            "swiglu", "rope", "cross_entropy", "embedding", "adamw", "fusion");
    c->by_time |= IS_AMONG(c->workload, "latency", "congestion") || IS_AMONG(traffic, "latency");
    c->both_ways |=
        IS_AMONG(c->workload, "bidirectional", "bisection") || IS_AMONG(traffic, "bidirectional");
    c->copies |= IS_AMONG(c->workload, "host_copy", "offload");
    if (!json_array_size(c->variant))
        assume_variant(c);
    assume_params(c);
}

void cm_set_traits(struct cm_past_case *c, const json_t *metrics)
{
    c->in_bytes = IS_AMONG(word_of(metrics, "quoted_in"), "B/s");
    c->by_time = IS_AMONG(word_of(metrics, "quoted_in"), "s");
    c->both_ways = cm_json_number(metrics, "directions") == 2;
    c->copies = json_object_get(metrics, "link_bytes_per_s");
    c->sampled = json_is_true(json_object_get(metrics, "sampled"));
    c->imbalanced = cm_is_imbalanced(metrics);
    json_array_extend(c->variant, json_object_get(metrics, "variant"));
    assume_traits(c);
}

const char *cm_unnamed_variant(const json_t *named, const struct cm_past_case *c)
{
    for (size_t i = 0; i < json_array_size(c->variant); i++) {
        const char *name = json_string_value(json_array_get(c->variant, i));
        if (name && !json_object_get(named, name))
            return name;
    }
    return NULL;
}

bool cm_counts_flops(const struct cm_past_case *c, enum cm_shape shape, double flops, double bytes,
                     bool has_bus)
{
    return flops > 0 && !c->in_bytes &&
           (shape == CM_DEVICE_SHAPE ? !cm_is_memory_bound(flops, bytes) : !has_bus);
}
