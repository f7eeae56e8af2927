/* The container in which nvcc embeds a source file's code for each architecture. */
#ifndef EMULATOR_CUDART_FATBIN_H
#define EMULATOR_CUDART_FATBIN_H

#include <stddef.h>
#include <stdint.h>

#define FATBIN_MAGIC 0xba55ed50U

struct fatbin {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t bytes; /* of the entries that follow */
};

enum { FATBIN_PTX = 1, FATBIN_MACHINE_CODE = 2 };

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes;
    uint32_t packed_bytes; /* 0 if not compressed */
    uint32_t unused[2];
    uint32_t architecture;
    uint64_t unused_too[3];
    uint64_t unpacked_bytes;
};

/* The entry after `entry`, the first one after NULL, and NULL after the last. */
const struct fatbin_entry *fatbin_next(const struct fatbin *fatbin,
                                       const struct fatbin_entry *entry);

/* The text of a PTX entry. The caller owns it. */
char *fatbin_text(const struct fatbin_entry *entry);

#endif
