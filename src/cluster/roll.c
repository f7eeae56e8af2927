#include "config.h"

#include "src/cluster/roll.h"

#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct answers {
    struct cm_roll *roll;
    struct cm_hosts hosts;
};

/* An answer is the host's name, a line's end, and the text. */
static void hear(void *context, int rank, const void *data, size_t bytes)
{
    (void)rank;
    struct answers *answers = context;
    struct cm_hosts *hosts = &answers->hosts;
    if (!bytes)
        return;
    char *host = cm_format("%s", (const char *)data), *text = strchr(host, '\n');
    *text++ = '\0';
    if (answers->roll->ranks++ == 0)
        answers->roll->text = cm_format("%s", text);
    if (hosts->count == 0 || strcmp(hosts->names[hosts->count - 1], host) != 0)
        cm_hosts_add(hosts, host);
    free(host);
}

bool cm_roll_call(const struct cm_team *team, const char *text, struct cm_roll *roll)
{
    *roll = (struct cm_roll){0};
    if (cm_team_first(team, text) < 0)
        return false;
    struct answers answers = {roll};
    char *answer = text ? cm_format("%s\n%s", cm_host_name(), text) : NULL;
    cm_team_collect(team, answer, answer ? strlen(answer) + 1 : 0, hear, &answers);
    if (team->rank == 0)
        roll->hosts = cm_hosts_format(&answers.hosts);
    cm_hosts_free(&answers.hosts);
    free(answer);
    return true;
}

void cm_roll_free(struct cm_roll *roll)
{
    free(roll->hosts);
    free(roll->text);
}

bool cm_agree_naming_hosts(const struct cm_team *team, struct cm_error *error)
{
    struct cm_roll roll;
    if (!cm_roll_call(team, cm_error_is_set(error) ? error->text : NULL, &roll))
        return true;
    *error = (struct cm_error){0};
    if (roll.text)
        cm_error_set(error, "on %s: %s", cm_host_word(roll.hosts).text, roll.text);
    cm_roll_free(&roll);
    return cm_team_agree(team, error);
}

struct cm_host_word cm_host_word(const char *list)
{
    struct cm_host_word word;
    cm_copy_text(word.text, sizeof word.text, list);
    if (strlen(list) < sizeof word.text)
        return word;
    word.text[sizeof word.text - sizeof ",...]"] = '\0';
    char *end = strrchr(word.text, ',');
    end = end ? end : word.text + strlen(word.text);
    *end = '\0';
    const char *open = strrchr(word.text, '[');
    snprintf(end, sizeof ",...]", ",...%s", open && !strchr(open, ']') ? "]" : "");
    return word;
}
