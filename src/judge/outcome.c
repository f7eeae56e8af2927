#include "config.h"

#include "src/judge/outcome.h"

#include "src/support/lines.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>

static json_t *with_reason(const char *status, const char *reason)
{
    json_t *outcome = json_pack("{s:s}", "status", status);
    cm_set_text(outcome, "reason", reason);
    return outcome;
}

json_t *cm_failure(const char *gate, const char *reason)
{
    json_t *outcome = with_reason("failed", reason);
    cm_set_text(outcome, "gate", gate);
    return outcome;
}

json_t *cm_no_verdict(const char *reason)
{
    return with_reason("not_run", reason);
}

json_t *cm_unfit_rank(const char *reason)
{
    json_t *outcome = json_object();
    cm_set_text(outcome, "unfit", reason);
    return outcome;
}

bool cm_has_status(const json_t *object, const char *status)
{
    return strcmp(cm_text_of(object, "status"), status) == 0;
}

void cm_set_text(json_t *object, const char *name, const char *text)
{
    json_object_set_new(object, name, cm_json_text(text));
}

void cm_copy_members(json_t *to, const json_t *from, const char *const *names)
{
    for (; *names; names++)
        if (json_object_get(from, *names))
            json_object_set(to, *names, json_object_get(from, *names));
}

char *cm_why_rejected(const json_t *outcome)
{
    const char *gate = cm_text_of(outcome, "gate"), *shape = cm_text_of(outcome, "shape");
    return cm_format("%s%s%s%s%s", gate, *shape ? " at " : "", shape, *gate ? ": " : "",
                     cm_text_of(outcome, "reason"));
}

char *cm_tuning_text(const json_t *tuning)
{
    char *text = cm_format("%s", "");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)tuning, name, value) {
        char *number = json_dumps(value, JSON_ENCODE_ANY);
        cm_append(&text, ",", "%s=%s", name,
                  json_is_string(value) ? json_string_value(value) : number);
        free(number);
    }
    return text;
}
