/*
 * Hugging Face's config.json. Only the families below are read, since another may differ in what no
 * key says; and a key that would take one of them away from struct cm_model refuses the file.
 */
#include "config.h"

#include "src/plan/models.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_SIZE = 1 << 24 };

/* With what the `transformers` library takes for a key that is absent. A 0 follows from others. */
static const struct family {
    const char *type, *architecture;
    struct cm_model absent;
    double window; /* likewise */
    bool switched_window;
    const char *ffn_key;
} families[] = {
    {"llama", "LlamaForCausalLM", {.norm_epsilon = 1e-6, .rope_theta = 1e4}},
    {"mistral",
     "MistralForCausalLM",
     {.kv_heads = 8, .norm_epsilon = 1e-6, .rope_theta = 1e4},
     4096},
    {"mixtral",
     "MixtralForCausalLM",
     {.kv_heads = 8, .experts = 8, .top_k = 2, .norm_epsilon = 1e-5, .rope_theta = 1e6}},
    {"qwen3",
     "Qwen3ForCausalLM",
     {.kv_heads = 32, .head_dim = 128, .qk_norm = true, .norm_epsilon = 1e-6, .rope_theta = 1e4},
     4096,
     true},
    {"qwen3_moe",
     "Qwen3MoeForCausalLM",
     {.kv_heads = 4,
      .experts = 128,
      .top_k = 8,
      .qk_norm = true,
      .norm_epsilon = 1e-6,
      .rope_theta = 1e4},
     4096,
     true,
     "moe_intermediate_size"},
};
#define FAMILY_NAMES "Llama, Mistral, Mixtral, Qwen3 and Qwen3-MoE"

/* Keys that must be absent, null, false, empty, or the number `plain`. */
static const struct {
    const char *key, *feature;
    double plain;
} features[] = {
    {"text_config", "a language model nested in a multimodal one"},
    {"vision_config", "a vision tower"},
    {"is_encoder_decoder", "an encoder"},
    {"add_cross_attention", "cross-attention"},
    {"kv_lora_rank", "latent attention"},
    {"q_lora_rank", "latent attention"},
    {"attention_bias", "biases"},
    {"mlp_bias", "biases"},
    {"n_shared_experts", "shared experts"},
    {"num_shared_experts", "shared experts"},
    {"shared_expert_intermediate_size", "shared experts"},
    {"mlp_only_layers", "dense layers among those with experts"},
    {"first_k_dense_replace", "dense layers among those with experts"},
    {"decoder_sparse_step", "dense layers among those with experts", 1},
    {"partial_rotary_factor", "rotary positions on a part of each head", 1},
    {"attn_logit_softcapping", "capped scores"},
    {"final_logit_softcapping", "capped logits"},
    {"attention_dropout", "dropout"},
    {"quantization_config", "quantised weights"},
    {"quantization", "quantised weights"},
    {"compression_config", "quantised weights"},
};

/* As it is written, or else in any letter case. */
static const json_t *find(const json_t *object, const char *key)
{
    const char *given;
    json_t *value, *found = json_object_get(object, key);
    json_object_foreach ((json_t *)object, given, value)
        found = found || strcasecmp(given, key) != 0 ? found : value;
    return found;
}

/* NULL where the key is absent or null. */
static const json_t *member(const json_t *object, const char *key)
{
    const json_t *value = find(object, key);
    return json_is_null(value) ? NULL : value;
}

static const json_t *either(const json_t *object, const char *key, const char *older_key)
{
    return member(object, key) ? member(object, key) : member(object, older_key);
}

static struct cm_word word_of(const json_t *value)
{
    struct cm_word word;
    char *text = json_is_number(value) ? cm_format("%.15g", json_number_value(value))
                                       : json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    cm_copy_text(word.text, sizeof word.text, text);
    free(text);
    return word;
}

static bool is_one_of(const json_t *value, const char *const *names)
{
    return json_is_string(value) && cm_find_name(json_string_value(value), names) >= 0;
}

static bool is_plain(const json_t *value, double plain)
{
    return !value || json_is_false(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value)) ||
           (json_is_number(value) && json_number_value(value) == plain);
}

static bool refuse(struct cm_error *why, const char *feature, const char *key, const json_t *value)
{
    if (!value || json_is_object(value) || json_is_array(value))
        return cm_error_set(why, "it has %s (%s)", feature, key);
    return cm_error_set(why, "it has %s (%s is %s)", feature, key, word_of(value).text);
}

static bool has_plain_features(const json_t *object, struct cm_error *why)
{
    for (int i = 0; i < CM_LENGTH(features); i++)
        if (!is_plain(member(object, features[i].key), features[i].plain))
            return refuse(why, features[i].feature, features[i].key,
                          member(object, features[i].key));
    return true;
}

static bool has_plain_arithmetic(const json_t *config, struct cm_error *why)
{
    static const char *const silu[] = {"silu", "swish", NULL};
    static const char *const types[] = {"bfloat16", "float16", "float32", "float64", "auto", NULL};
    const json_t *activation = either(config, "hidden_act", "hidden_activation");
    const json_t *type = either(config, "dtype", "torch_dtype");
    if (activation && !is_one_of(activation, silu))
        return refuse(why, "another activation than SiLU", "hidden_act", activation);
    if (type && !is_one_of(type, types))
        return refuse(why, "quantised weights", "dtype", type);
    if (member(member(config, "auto_map"), "AutoModelForCausalLM"))
        return refuse(why, "code of its own", "auto_map", NULL);
    return true;
}

static bool has_full_attention(const json_t *config, const struct family *family,
                               struct cm_error *why)
{
    static const char *const full[] = {"full_attention", NULL};
    const json_t *layer, *layers = member(config, "layer_types");
    size_t i;
    json_array_foreach (layers, i, layer)
        if (!is_one_of(layer, full))
            return refuse(why, "layers without full attention", "one of layer_types", layer);
    if (family->switched_window && is_plain(member(config, "use_sliding_window"), 0))
        return true;
    const json_t *given = find(config, "sliding_window");
    if (!is_plain(member(config, "sliding_window"), 0) && !json_is_number(given))
        return refuse(why, "a sliding window", "sliding_window", given);
    double window = given ? json_number_value(given) : family->window;
    double longest = json_number_value(member(config, "max_position_embeddings"));
    if (window == 0 || (longest > 0 && window >= longest))
        return true;
    return cm_error_set(why, "it has a sliding window (sliding_window is %.15g%s)", window,
                        given ? "" : " where it is not given");
}

static const json_t *rope_of(const json_t *config)
{
    const json_t *older = member(config, "rope_scaling");
    return is_plain(older, 0) ? member(config, "rope_parameters") : older;
}

static bool has_known_rope(const json_t *config, struct cm_error *why)
{
    static const char *const known[] = {"default", "llama3", NULL};
    const json_t *rope = rope_of(config), *type = either(rope, "rope_type", "type");
    if (type && !is_one_of(type, known))
        return refuse(why, "another scaling of positions than Llama 3's", "rope_type", type);
    if (!type && (member(rope, "factor") || member(rope, "full_attention") ||
                  (rope && !json_is_object(rope))))
        return refuse(why, "rotary positions of no known type", "there is no rope_type", NULL);
    return has_plain_features(rope, why) &&
           has_plain_features(member(config, "rope_parameters"), why);
}

/* NULL, and the architecture's name with what sets it apart, for any other. */
static const struct family *find_family(const json_t *config, struct cm_error *error)
{
    const char *type = json_string_value(member(config, "model_type"));
    const char *name = json_string_value(json_array_get(member(config, "architectures"), 0));
    if (!type && !name) {
        cm_error_set(error, "it has neither model_type nor architectures, so it is not a Hugging "
                            "Face config.json");
        return NULL;
    }
    const struct family *family = NULL;
    for (int i = 0; i < CM_LENGTH(families); i++)
        if ((!type || strcasecmp(type, families[i].type) == 0) &&
            (!name || strcasecmp(name, families[i].architecture) == 0))
            family = &families[i];
    struct cm_error why = {0};
    if (has_plain_features(config, &why) && has_plain_arithmetic(config, &why) && family &&
        has_full_attention(config, family, &why) && has_known_rope(config, &why))
        return family;
    char *both = type && name ? cm_format("%.48s (%.32s)", name, type)
                              : cm_format("%.48s", name ? name : type);
    cm_repair_utf8(both);
    cm_error_set(error, "%s%s is not modelled%s%s%s", family ? "this " : "", both,
                 cm_error_is_set(&why) ? ": " : "", why.text,
                 family ? "" : ". Those that are: " FAMILY_NAMES);
    free(both);
    return NULL;
}

/* Leaves a value above 0 as it is where the key is not given. */
static bool read_real(const json_t *object, const char *key, double *real, struct cm_error *error)
{
    const json_t *value = member(object, key);
    if (!value)
        return *real > 0 || cm_error_set(error, "%s is missing", key);
    *real = json_number_value(value);
    return *real > 0 ||
           cm_error_set(error, "%s must be a number above 0, not %s", key, word_of(value).text);
}

static bool read_size(const json_t *config, const char *key, int64_t *size, struct cm_error *error)
{
    double real = *size;
    if (!read_real(config, key, &real, error))
        return false;
    if (real != floor(real) || real > LARGEST_SIZE)
        return cm_error_set(error, "%s must be a whole number up to %d, not %.15g", key,
                            LARGEST_SIZE, real);
    *size = (int64_t)real;
    return true;
}

static bool read_heads(const json_t *config, struct cm_model *m, struct cm_error *error)
{
    if (!read_size(config, "num_attention_heads", &m->heads, error))
        return false;
    if (!m->kv_heads || json_is_null(find(config, "num_key_value_heads")))
        m->kv_heads = m->heads;
    if (!m->head_dim && !member(config, "head_dim") && m->hidden % m->heads)
        return cm_error_set(error,
                            "num_attention_heads (%" PRId64 ") must divide hidden_size (%" PRId64
                            "), as there is no head_dim",
                            m->heads, m->hidden);
    m->head_dim = m->head_dim ? m->head_dim : m->hidden / m->heads;
    if (!read_size(config, "num_key_value_heads", &m->kv_heads, error) ||
        !read_size(config, "head_dim", &m->head_dim, error))
        return false;
    if (m->heads % m->kv_heads)
        return cm_error_set(error,
                            "num_key_value_heads (%" PRId64
                            ") must divide num_attention_heads (%" PRId64 ")",
                            m->kv_heads, m->heads);
    return m->head_dim % 2 == 0 ||
           cm_error_set(error, "rotary positions need an even head size, not %" PRId64,
                        m->head_dim);
}

static bool read_experts(const json_t *config, struct cm_model *m, struct cm_error *error)
{
    const char *key = member(config, "num_experts") ? "num_experts" : "num_local_experts";
    if (!m->experts)
        return json_number_value(member(config, key)) <= 1 ||
               cm_error_set(error, "it has %s, but its architecture is a dense one", key);
    if (!read_size(config, key, &m->experts, error) ||
        !read_size(config, "num_experts_per_tok", &m->top_k, error))
        return false;
    return m->top_k <= m->experts ||
           cm_error_set(error, "num_experts_per_tok (%" PRId64 ") is more than %s (%" PRId64 ")",
                        m->top_k, key, m->experts);
}

static bool read_rope(const json_t *config, struct cm_model *m, struct cm_error *error)
{
    static const char *const scaled[] = {"llama3", NULL};
    const json_t *rope = rope_of(config);
    if (!read_real(config, "rope_theta", &m->rope_theta, error) ||
        !read_real(member(config, "rope_parameters"), "rope_theta", &m->rope_theta, error) ||
        !read_real(rope, "rope_theta", &m->rope_theta, error))
        return false;
    if (!is_one_of(either(rope, "rope_type", "type"), scaled))
        return true;
    return read_real(rope, "factor", &m->rope_factor, error) &&
           read_real(rope, "low_freq_factor", &m->rope_low_factor, error) &&
           read_real(rope, "high_freq_factor", &m->rope_high_factor, error) &&
           read_real(rope, "original_max_position_embeddings", &m->rope_original_length, error) &&
           (m->rope_high_factor > m->rope_low_factor ||
            cm_error_set(error, "high_freq_factor (%g) must be above low_freq_factor (%g)",
                         m->rope_high_factor, m->rope_low_factor));
}

static bool read_shape(const json_t *config, const struct family *family, struct cm_model *m,
                       struct cm_error *error)
{
    const json_t *tied = member(config, "tie_word_embeddings");
    *m = family->absent;
    m->tied = json_is_true(tied);
    if (tied && !json_is_boolean(tied))
        return cm_error_set(error, "tie_word_embeddings must be true or false, not %s",
                            word_of(tied).text);
    return read_size(config, "num_hidden_layers", &m->layers, error) &&
           read_size(config, "hidden_size", &m->hidden, error) &&
           read_size(config, family->ffn_key ? family->ffn_key : "intermediate_size", &m->ffn,
                     error) &&
           read_size(config, "vocab_size", &m->vocab, error) && read_heads(config, m, error) &&
           read_experts(config, m, error) &&
           read_real(config, "rms_norm_eps", &m->norm_epsilon, error) &&
           read_rope(config, m, error) &&
           (cm_model_parameters(m) < CM_TOO_MANY_PARAMETERS ||
            cm_error_set(error, "it has 2^53 parameters or more"));
}

bool cm_read_model_config(const json_t *config, struct cm_model *model, struct cm_error *error)
{
    const struct family *family = find_family(config, error);
    return family && read_shape(config, family, model, error);
}
