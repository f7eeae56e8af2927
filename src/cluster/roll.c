#include "config.h"

#include "src/cluster/roll.h"

#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *list_hosts(const char *names, int count, int *answers)
{
    struct cm_words hosts = {0};
    for (const char *name = names; name < names + (size_t)count * CM_HOST_BYTES;
         name += CM_HOST_BYTES) {
        *answers += name[0] != '\0';
        if (name[0] && (hosts.count == 0 || strcmp(hosts.items[hosts.count - 1], name) != 0))
            cm_words_add(&hosts, "%s", name);
    }
    char *list = cm_hosts_format(&hosts);
    cm_words_free(&hosts);
    return list;
}

bool cm_roll_call(const struct cm_team *team, const char *text, struct cm_roll *roll)
{
    *roll = (struct cm_roll){0};
    int first = cm_team_first(team, text);
    if (first < 0)
        return false;
    size_t bytes = text ? strlen(text) + 1 : 0;
    cm_team_broadcast(team, &bytes, sizeof bytes, first);
    char *lowest = text && team->rank == first ? cm_format("%s", text) : cm_allocate(bytes, 1);
    cm_team_broadcast(team, lowest, bytes, first);

    char host[CM_HOST_BYTES] = "";
    cm_copy_text(host, sizeof host, text ? cm_host_name() : "");
    char *names = cm_team_gather(team, host, sizeof host);
    if (names) {
        roll->hosts = list_hosts(names, team->ranks, &roll->ranks);
        roll->text = lowest;
    } else {
        free(lowest);
    }
    free(names);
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
