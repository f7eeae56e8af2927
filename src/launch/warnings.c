#include "config.h"

#include "src/launch/warnings.h"

#include "src/cluster/roll.h"
#include "src/support/lines.h"
#include "src/support/text.h"

#include <stdlib.h>

/* Texts quote settings and logs, which may hold any bytes. */
static char *clean_copy(const char *text)
{
    char *copy = cm_format("%s", text);
    cm_repair_utf8(copy);
    return cm_printable(copy);
}

void cm_add_warning(struct cm_rows *rows, const char *hosts, struct cm_warning warning)
{
    char *text = hosts[0] ? cm_format("on %s: %s", cm_host_word(hosts).text, warning.text) : NULL;
    *(struct cm_warning_row *)cm_rows_add(rows) =
        (struct cm_warning_row){clean_copy(warning.kind), warning.loud, clean_copy(hosts),
                                clean_copy(text ? text : warning.text), clean_copy(warning.remedy)};
    free(text);
}

void cm_warn(const struct cm_team *team, struct cm_rows *rows, struct cm_warning warning)
{
    char *text = warning.text ? clean_copy(warning.text) : NULL;
    char *both = text ? cm_format("%s\n%s", text, warning.remedy) : NULL;
    struct cm_roll roll;
    if (cm_roll_call(team, both, &roll) && roll.text) {
        char *rest = roll.text;
        warning.text = strsep(&rest, "\n");
        warning.remedy = rest;
        cm_add_warning(rows, roll.hosts, warning);
    }
    cm_roll_free(&roll);
    free(both);
    free(text);
}

void cm_say_warnings(const struct cm_rows *rows, size_t first)
{
    static const char rule[] =
        "*******************************************************************************";
    for (size_t i = first; i < rows->count; i++) {
        const struct cm_warning_row *row = cm_rows_at(rows, i);
        if (row->loud)
            cm_say("%s", rule);
        cm_say("%s: %s. %s", row->loud ? "WARNING" : "warning", row->text, row->remedy);
        if (row->loud)
            cm_say("%s", rule);
    }
}

char *cm_cut_remedy(char *refusal)
{
    char *stop = NULL;
    for (char *next = refusal; (next = strstr(next, ". ")); next++)
        stop = next;
    if (!stop)
        return NULL;
    *stop = '\0';
    return stop + 2;
}
