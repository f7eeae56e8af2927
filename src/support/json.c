#include "src/support/json.h"

#include "src/support/text.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

json_t *cm_json_text(const char *text)
{
    char *valid = cm_format("%s", text);
    cm_repair_utf8(valid);
    json_t *value = json_string(valid);
    free(valid);
    return value;
}

void cm_json_set_number(json_t *object, const char *name, double value)
{
    bool whole = value == floor(value) && fabs(value) < 0x1p63;
    json_object_set_new(object, name,
                        whole             ? json_integer((json_int_t)value)
                        : isfinite(value) ? json_real(value)
                                          : json_null());
}

double cm_json_number(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *cm_text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

json_t *cm_json_member(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

json_t *cm_json_changes(json_t *theirs, json_t *ours)
{
    json_t *changed = json_object(), *value;
    const char *name;
    json_object_foreach (ours, name, value)
        if (!json_equal(value, json_object_get(theirs, name)))
            json_object_set(changed, name, value);
    json_object_foreach (theirs, name, value)
        if (!json_object_get(ours, name))
            json_object_set_new(changed, name, json_null());
    return changed;
}
