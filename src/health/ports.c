#include "config.h"

#include "src/health/ports.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LANES = 32 };

static int64_t read_count(const char *folder, const char *name)
{
    double count = cm_read_number("%s/%s", folder, name);
    return count >= 0 && count < 0x1p63 ? (int64_t)count : -1;
}

/* A virtual function has no link of its own, and gives 0, 63 or 255. */
static int64_t read_lanes(const char *card, const char *name)
{
    int64_t lanes = read_count(card, name);
    return lanes >= 1 && lanes <= MOST_LANES ? lanes : -1;
}

/* "4: ACTIVE" becomes "active". */
static void read_word(char *word, size_t size, const char *folder, const char *name)
{
    char line[64];
    if (!cm_read_line(line, sizeof line, "%s/%s", folder, name))
        return;
    char *colon = strchr(line, ':');
    cm_copy_text(word, size, colon ? cm_trim(colon + 1) : line);
    for (char *letter = word; *letter; letter++)
        *letter = isprint((unsigned char)*letter) ? (char)tolower((unsigned char)*letter) : '?';
}

static void read_verbs_port(const char *port, struct cm_port_row *row)
{
    read_word(row->state, sizeof row->state, port, "state");
    read_word(row->physical_state, sizeof row->physical_state, port, "phys_state");
    read_word(row->link_layer, sizeof row->link_layer, port, "link_layer");
    row->bits_per_s = 1e9 * cm_read_number("%s/rate", port);
    row->symbol_errors = read_count(port, "counters/symbol_error");
    row->link_downed = read_count(port, "counters/link_downed");
    row->link_recoveries = read_count(port, "counters/link_error_recovery");
    row->receive_errors = read_count(port, "counters/port_rcv_errors");
    row->transmit_discards = read_count(port, "counters/port_xmit_discards");
}

static void read_interface(const char *interface, struct cm_port_row *row)
{
    read_word(row->state, sizeof row->state, interface, "operstate");
    if (strcmp(row->state, "up") == 0)
        cm_copy_text(row->state, sizeof row->state, "active");
    else if (strcmp(row->state, "unknown") == 0)
        row->state[0] = '\0';
    cm_copy_text(row->link_layer, sizeof row->link_layer, "ethernet");
    row->bits_per_s = 1e6 * cm_read_number("%s/speed", interface);
    row->link_downed = read_count(interface, "carrier_down_count");
    row->receive_errors = read_count(interface, "statistics/rx_errors");
    row->transmit_discards = read_count(interface, "statistics/tx_dropped");
}

static void add_port(const struct cm_nic *nic, const char *card, const char *folder, int number,
                     struct cm_rows *rows)
{
    struct cm_port_row *row = cm_rows_add(rows);
    cm_copy_text(row->nic, sizeof row->nic, nic->name);
    row->port = number;
    (strcmp(nic->class, "infiniband") == 0 ? read_verbs_port : read_interface)(folder, row);
    /* A port that is down gives some default rate. */
    if (strcmp(row->state, "active") != 0 || !(row->bits_per_s > 0))
        row->bits_per_s = NAN;
    row->pcie_width = read_lanes(card, "device/current_link_width");
    row->pcie_max_width = read_lanes(card, "device/max_link_width");
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A Slingshot card's ports are its interfaces for IP. */
static void add_ports(const struct cm_nic *nic, const char *card, struct cm_rows *rows)
{
    bool verbs = strcmp(nic->class, "infiniband") == 0;
    char *parent = cm_format("%s/%s", card, verbs ? "ports" : "device/net");
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, is_visible, versionsort);
    for (int i = 0; i < count; i++) {
        char *folder = cm_format("%s/%s", parent, entries[i]->d_name);
        add_port(nic, card, folder, verbs ? (int)strtol(entries[i]->d_name, NULL, 10) : i + 1,
                 rows);
        free(folder);
        free(entries[i]);
    }
    free(entries);
    free(parent);
}

void cm_read_ports(const struct cm_nics *nics, const char *host, struct cm_rows *rows)
{
    size_t first = rows->count;
    for (const struct cm_nic *nic = nics->nic; nic < nics->nic + nics->count; nic++) {
        char *card = cm_format("%s/class/%s/%s", cm_sysfs_root(), nic->class, nic->name);
        if (nic->rdma)
            add_ports(nic, card, rows);
        else
            add_port(nic, card, card, 1, rows);
        free(card);
    }
    for (size_t i = first; i < rows->count; i++) {
        struct cm_port_row *row = cm_rows_at(rows, i);
        cm_copy_text(row->host, sizeof row->host, host);
    }
}
