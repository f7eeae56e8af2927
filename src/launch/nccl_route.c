/* The lines are those of NCCL 2.18 to 2.30 and of aws-ofi-nccl, at level INFO in subsystem INIT. */
#include "config.h"

#include "src/launch/nccl_route.h"

#include "src/support/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* What follows `start`, if the text begins with it. */
static const char *after(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

/* Keeps the first that is said, up to any of the characters in `ends`. */
static void keep(char *field, size_t size, const char *text, const char *ends)
{
    if (field[0] || !text)
        return;
    text += strspn(text, " ");
    int length = (int)strcspn(text, ends);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    snprintf(field, size, "%.*s", length, text);
    cm_repair_utf8(field);
}
#define KEEP(field, text, ends) keep(route->field, sizeof route->field, text, ends)

/* "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0(1)/GDRDMA/Shared" */
static void read_connection(struct cm_nccl_route *route, const char *message)
{
    const char *via = strstr(message, " via ");
    if (!via || !after(message, "Channel "))
        return;
    route->p2p += after(via, " via P2P/") != NULL;
    route->shm += after(via, " via SHM/") != NULL;
    if (after(via, " via NET/")) {
        route->net++;
        route->gpu_direct += strstr(via, "/GDRDMA") != NULL;
    }
}

static void read_information(struct cm_nccl_route *route, const char *message)
{
    read_connection(route, message);
    KEEP(network, after(message, "Using network "), "");
    KEEP(plugin, after(message, "NET/Plugin: Loaded net plugin "), "");
    KEEP(library, after(message, "Successfully loaded external network plugin "), "");
    KEEP(library, after(message, "Successfully loaded external plugin "), "");
    KEEP(library, after(message, "NET/Plugin: Plugin name set by env to "), "");
    KEEP(provider, after(message, "NET/OFI Selected provider is "), " ,");
    KEEP(ib_devices, after(message, "NET/IB : Using "), ";");
    KEEP(socket_devices, after(message, "NET/Socket : Using "), "");
    if (after(message, "Failed to open libibverbs") || after(message, "NET/IB : No device found") ||
        after(message, "Failed to initialize NET plugin"))
        KEEP(obstacle, message, "");
}

void cm_nccl_route_read(struct cm_nccl_route *route, const char *line)
{
    static const char information[] = " NCCL INFO ", warning[] = " NCCL WARN ";
    const char *message;
    if ((message = strstr(line, information)))
        read_information(route, message + strlen(information));
    else if ((message = strstr(line, warning)) && after(message + strlen(warning), "NET/"))
        KEEP(obstacle, message + strlen(warning), "");
}

bool cm_nccl_uses_plugin(const struct cm_nccl_route *route)
{
    static const char *const own[] = {"", "IB", "Socket", NULL};
    return cm_find_name(route->network, own) < 0;
}

/* A provider may be layered, as "tcp;ofi_rxm" is. */
bool cm_nccl_uses_sockets(const struct cm_nccl_route *route)
{
    if (cm_nccl_uses_plugin(route))
        return after(route->provider, "tcp") || after(route->provider, "sockets");
    return strcmp(route->network, "Socket") == 0;
}
