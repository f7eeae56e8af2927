/* The hosts to keep out of a job: the culprits, and few others that break every bad link. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct link {
    int ends[2];
};

/* The host that is an end of the most links still whole, or -1. Of equals, the first by name. */
static int busiest(const struct cm_evidence *evidence, const struct link *links, int count,
                   const bool *out)
{
    int *degrees = cm_allocate(evidence->host_names.count, sizeof *degrees), best = -1;
    for (const struct link *link = links; link < links + count; link++) {
        for (int i = 0; i < 2 && !out[link->ends[0]] && !out[link->ends[1]]; i++) {
            int host = link->ends[i];
            int more = ++degrees[host] - (best < 0 ? 0 : degrees[best]);
            if (more > 0 || (more == 0 && strverscmp(cm_host_of(evidence, host),
                                                     cm_host_of(evidence, best)) < 0))
                best = host;
        }
    }
    free(degrees);
    return best;
}

/* The smallest cover is hard to find; this one is greedy, and then has no host that it can spare.
 */
static void cover(const struct cm_evidence *evidence, const struct link *links, int count,
                  bool *out, struct cm_words *hosts)
{
    int *chosen = cm_allocate(count, sizeof *chosen), picks = 0;
    for (int host; (host = busiest(evidence, links, count, out)) >= 0;)
        out[chosen[picks++] = host] = true;
    for (int i = 0; i < picks; i++) {
        bool needed = false;
        for (const struct link *link = links; link < links + count && !needed; link++)
            for (int end = 0; end < 2; end++)
                needed |= link->ends[end] == chosen[i] && !out[link->ends[!end]];
        out[chosen[i]] = needed;
        if (needed)
            cm_words_add(hosts, "%s", cm_host_of(evidence, chosen[i]));
    }
    free(chosen);
}

/* Slurm knows a node by its name up to the first dot, unless two would then have one name. */
static void shorten(const struct cm_evidence *evidence, const struct cm_words *hosts)
{
    json_t *names = json_object();
    bool distinct = true;
    for (int host = 0; host < evidence->host_names.count; host++) {
        const char *name = cm_host_of(evidence, host);
        if (strchr(name, '.'))
            distinct &= !isdigit((unsigned char)*name) &&
                        cm_tally(names, 1, "%.*s", (int)strcspn(name, "."), name) == 1;
    }
    for (int i = 0; distinct && i < hosts->count; i++)
        hosts->items[i][strcspn(hosts->items[i], ".")] = '\0';
    json_decref(names);
}

char *cm_hosts_to_exclude(const struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    struct link *links = cm_allocate(inquiry->culprits.count, sizeof *links);
    struct cm_words hosts = {0};
    int count = 0;
    for (int i = 0; i < inquiry->culprits.count; i++) {
        const struct cm_culprit *culprit = inquiry->culprits.items[i];
        const struct cm_charge *charge = &culprit->charge;
        if (!culprit->confirmed || charge->kind == CM_UNTESTED_FINDING)
            continue;
        if (charge->exclusion == CM_EXCLUDE_ALL)
            cm_culprit_hosts(inquiry, culprit, &hosts);
        else if (charge->exclusion == CM_EXCLUDE_ONE)
            links[count++] = (struct link){
                {charge->subject->seen[0]->ends[0]->host, charge->subject->seen[0]->ends[1]->host}};
    }
    bool *out = cm_allocate(evidence->host_names.count, sizeof *out);
    for (int i = 0; i < hosts.count; i++)
        if (cm_find_host(evidence, hosts.items[i]) >= 0)
            out[cm_find_host(evidence, hosts.items[i])] = true;
    cover(evidence, links, count, out, &hosts);
    shorten(evidence, &hosts);
    char *list = cm_hosts_format(&hosts);
    cm_words_free(&hosts);
    free(out);
    free(links);
    return list;
}
