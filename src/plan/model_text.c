/* The JSON of a config.json that a person has edited. */
#include "config.h"

#include "src/plan/models.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_REPEATS = 10 };

/* In place. Outside its strings, True becomes true, and typographic quotes straight ones. */
static void straighten(char *text)
{
    enum { OUTSIDE, IN_STRAIGHT, IN_CURLY } state = OUTSIDE;
    char *to = text;
    for (const char *from = text; *from;) {
        int curly = state == IN_STRAIGHT ? 0 : cm_curly_quote(from);
        if (curly || *from == '"') {
            state = state != OUTSIDE ? OUTSIDE : curly ? IN_CURLY : IN_STRAIGHT;
            from += curly ? curly : 1;
            *to++ = '"';
            continue;
        }
        if (*from == '\\' && from[1])
            *to++ = *from++;
        *to++ = (char)(state == OUTSIDE ? tolower((unsigned char)*from) : *from);
        from++;
    }
    *to = '\0';
}

static bool parse(const char *text, struct cm_model *model, struct cm_error *error)
{
    json_error_t problem;
    json_t *config = json_loads(text, JSON_DECODE_INT_AS_REAL, &problem);
    if (!config) {
        cm_repair_utf8(problem.text);
        return cm_error_set(error, "line %d is not JSON: %s", problem.line, problem.text);
    }
    bool ok = cm_read_model_config(config, model, error);
    json_decref(config);
    return ok;
}

static bool gives(const char *text, const struct cm_model *model)
{
    struct cm_model other;
    if (!parse(text, &other, &(struct cm_error){0}))
        return false;
    json_t *shape = cm_model_shape(model), *others = cm_model_shape(&other);
    bool same = json_equal(shape, others);
    json_decref(shape);
    json_decref(others);
    return same;
}

/*
 * Of a key that is given twice the last counts, which whoever added the first did not mean. So each
 * repeat is put out of use, by a digit in the place of its last letter, and the model must stay.
 */
static bool check_repeats(char *text, const struct cm_model *model, struct cm_error *error)
{
    for (int repeats = 0;; repeats++) {
        json_error_t problem;
        json_t *config =
            json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, &problem);
        bool unique = config;
        json_decref(config);
        if (unique)
            return true;
        char *last = text + problem.position - 2;
        const char *quote = memrchr(text, '"', last + 1 - text);
        struct cm_word key;
        snprintf(key.text, sizeof key.text, "%.*s", (int)(last - quote), quote + 1);
        *last = (char)('0' + repeats);
        if (repeats == MOST_REPEATS || !gives(text, model))
            return cm_error_set(error, "line %d: '%s' is given twice", problem.line, key.text);
    }
}

bool cm_parse_model_config(const char *text, struct cm_model *model, struct cm_error *error)
{
    char *copy = cm_format("%s", text);
    straighten(copy);
    bool ok = parse(copy, model, error) && check_repeats(copy, model, error);
    free(copy);
    return ok;
}
