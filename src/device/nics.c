#include "config.h"

#include "src/device/nics.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PORT_ACTIVE = 4, MOST_PORTS = 4, FAST_ETHERNET_GBIT = 100 };

const char *cm_sysfs_root(void)
{
    const char *root = getenv("CLUSTERMARK_SYSFS");
    return root ? root : "/sys";
}

/* Where the card lies in the tree of devices, to free. NULL for one made in software. */
static char *hardware_path(const char *class, const char *name)
{
    char *link = cm_format("%s/class/%s/%s/device", cm_sysfs_root(), class, name);
    char *path = realpath(link, NULL);
    free(link);
    return path;
}

static bool read_verbs(struct cm_nic *nic)
{
    for (int port = 1; port <= MOST_PORTS; port++) {
        const char *root = cm_sysfs_root(), *name = nic->name;
        if (cm_read_number("%s/class/infiniband/%s/ports/%d/state", root, name, port) !=
            PORT_ACTIVE)
            continue;
        nic->up = true;
        nic->gbit = fmax(nic->gbit,
                         cm_read_number("%s/class/infiniband/%s/ports/%d/rate", root, name, port));
    }
    enum { AMAZON = 0x1d0f };
    nic->libfabric = cm_read_number("%s/class/infiniband/%s/device/vendor", cm_sysfs_root(),
                                    nic->name) == AMAZON;
    return nic->rdma = true;
}

static bool read_slingshot(struct cm_nic *nic)
{
    return nic->rdma = nic->libfabric = nic->up = true;
}

/* An interface that is down has no speed. */
static bool read_ethernet(struct cm_nic *nic)
{
    nic->gbit = cm_read_number("%s/class/net/%s/speed", cm_sysfs_root(), nic->name) / 1000;
    return nic->up = nic->gbit >= FAST_ETHERNET_GBIT;
}

static void add_class(struct cm_nics *nics, const char *class, bool (*read)(struct cm_nic *))
{
    char *folder = cm_format("%s/class/%s", cm_sysfs_root(), class);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        struct cm_nic nic = {.class = class, .gbit = NAN};
        cm_copy_text(nic.name, sizeof nic.name, entries[i]->d_name);
        char *path = hardware_path(class, nic.name);
        if (path && nics->count < CM_MOST_NICS && read(&nic))
            nics->nic[nics->count++] = nic;
        free(path);
        free(entries[i]);
    }
    free(entries);
    free(folder);
}

/* An RDMA card has an interface for IP too, which is not another card. */
void cm_find_nics(struct cm_nics *nics)
{
    nics->count = 0;
    add_class(nics, "infiniband", read_verbs);
    add_class(nics, "cxi", read_slingshot);
    if (nics->count == 0)
        add_class(nics, "net", read_ethernet);
}

static bool alike(const struct cm_nic *a, const struct cm_nic *b)
{
    return a->up == b->up && (a->gbit == b->gbit || (isnan(a->gbit) && isnan(b->gbit)));
}

/* The fastest first, so that hosts that number their cards differently read the same. */
static int compare_speeds(const void *left, const void *right)
{
    const struct cm_nic *a = left, *b = right;
    double difference = (b->up + fmax(0, b->gbit)) - (a->up + fmax(0, a->gbit));
    return (difference > 0) - (difference < 0);
}

char *cm_describe_nics(const struct cm_nics *found)
{
    struct cm_nics nics = *found;
    qsort(nics.nic, nics.count, sizeof *nics.nic, compare_speeds);
    char *text = cm_format("%s", nics.count ? "" : "none");
    for (int first = 0, end = 0; first < nics.count; first = end) {
        const struct cm_nic *nic = &nics.nic[first];
        while (end < nics.count && alike(nic, &nics.nic[end]))
            end++;
        char *state = isnan(nic->gbit) ? cm_format("%s", nic->up ? "" : " down")
                                       : cm_format(" at %g Gb/s", nic->gbit);
        char *longer = cm_format("%s%s%d %s%s", text, first ? ", " : "", end - first,
                                 nic->rdma ? "RDMA" : "Ethernet", state);
        free(state);
        free(text);
        text = longer;
    }
    return text;
}

static int shared_folders(const char *a, const char *b)
{
    int folders = 0;
    for (; *a && *a == *b; a++, b++)
        folders += *a == '/';
    return folders;
}

/* 0: nothing in common. 1: the NUMA node. More: so much of a path through the PCI tree. */
static int closeness(const char *gpu, const char *nic)
{
    const char *root = strstr(gpu, "/pci");
    const char *last = root;
    while (last && (last = strstr(last + 1, "/pci")))
        root = last;
    int shared = root && strncmp(gpu, nic, root - gpu) == 0
                     ? shared_folders(root, nic + (root - gpu)) - 1
                     : 0;
    if (shared > 0)
        return 1 + shared;
    double node = cm_read_number("%s/numa_node", gpu);
    return node >= 0 && node == cm_read_number("%s/numa_node", nic);
}

void cm_nearest_nic(const char *pci, char *name, size_t size)
{
    char address[24];
    cm_copy_text(address, sizeof address, pci);
    for (char *letter = address; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *link = cm_format("%s/bus/pci/devices/%s", cm_sysfs_root(), address);
    char *gpu = pci[0] ? realpath(link, NULL) : NULL;
    struct cm_nics nics = {0};
    if (gpu)
        cm_find_nics(&nics);
    name[0] = '\0';
    for (int i = 0, most = 0; gpu && i < nics.count; i++) {
        const struct cm_nic *nic = &nics.nic[i];
        char *path = hardware_path("infiniband", nic->name);
        path = path ? path : hardware_path("cxi", nic->name);
        int close = path && nic->up ? closeness(gpu, path) : 0;
        if (close > most) {
            most = close;
            cm_copy_text(name, size, nic->name);
        }
        free(path);
    }
    free(gpu);
    free(link);
}
