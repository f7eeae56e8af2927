#include "tuning.h"

#include "log.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { RING, TREE, PAT, ALGORITHMS };
enum { SIMPLE, PROTOCOLS = 3 };
static const char *const algorithms[] = {"Ring",         "Tree", "PAT",      "CollNetDirect",
                                         "CollNetChain", "NVLS", "NVLSTree", NULL};
static const char *const protocols[] = {"Simple", "LL", "LL128", NULL};

/* A bit for each name that the list allows. */
static ncclResult_t read_list(const char *variable, const char *const *names, unsigned *allowed)
{
    const char *text = getenv(variable);
    *allowed = ~0u;
    if (!text)
        return ncclSuccess;
    if (strpbrk(text, ":;"))
        node_fatal("NCCL: a list for each collective in %s is not modelled", variable);
    bool inverted = *text == '^';
    unsigned listed = 0;
    for (text += inverted; *text; text += *text == ',') {
        size_t length = strcspn(text, ",");
        int i = 0;
        while (names[i] && (strlen(names[i]) != length || strncasecmp(names[i], text, length) != 0))
            i++;
        if (!names[i])
            return REFUSE(ncclInvalidUsage, "%s has the unknown name '%.*s'", variable, (int)length,
                          text);
        listed |= 1u << i;
        text += length;
    }
    *allowed = inverted ? ~listed : listed;
    return ncclSuccess;
}

ncclResult_t tuning_read(struct tuning *tuning)
{
    ncclResult_t result = read_list("NCCL_ALGO", algorithms, &tuning->algorithms);
    return result ? result : read_list("NCCL_PROTO", protocols, &tuning->protocols);
}

static bool has_a_host_for_each_rank(const struct ncclComm *comm)
{
    const struct member *members = comm->segment.members;
    for (int rank = 0; rank < comm->size; rank++)
        for (int other = 0; other < rank; other++)
            if (!strcmp(members[rank].host, members[other].host))
                return false;
    return true;
}

static bool exists(const struct call *call, int algorithm, int protocol)
{
    enum call_kind kind = call->signature.kind;
    if (algorithm == TREE)
        return kind == ALL_REDUCE;
    if (algorithm == PAT)
        return (kind == ALL_GATHER || kind == REDUCE_SCATTER) && protocol == SIMPLE &&
               has_a_host_for_each_rank(call->comm);
    return true;
}

ncclResult_t tuning_choose(const struct call *call, const char **algorithm, const char **protocol)
{
    struct ncclComm *comm = call->comm;
    /* Before 2.24 there was always a ring to fall back on. */
    for (int pass = 0; pass < (log_version() < 22400 ? 2 : 1); pass++) {
        for (int i = 0; i < ALGORITHMS * PROTOCOLS; i++) {
            int a = i / PROTOCOLS, p = i % PROTOCOLS;
            if ((pass || comm->tuning.algorithms >> a & 1) && comm->tuning.protocols >> p & 1 &&
                exists(call, a, p)) {
                *algorithm = algorithms[a];
                *protocol = protocols[p];
                return ncclSuccess;
            }
        }
    }
    nccl_lock();
    comm->error = ncclInvalidUsage;
    nccl_unlock();
    return REFUSE(ncclInvalidUsage,
                  "%s on rank %d: no algorithm and protocol that are allowed can do it",
                  call_name(call->signature.kind), comm->rank);
}
