#include "tests/emulator/cudart/fatbin.h"

#include "tests/emulator/node/node.h"

#include <string.h>
#include <zstd.h>

const struct fatbin_entry *fatbin_next(const struct fatbin *fatbin,
                                       const struct fatbin_entry *entry)
{
    const char *first = (const char *)fatbin + fatbin->header_bytes;
    const char *next =
        entry ? (const char *)entry + entry->header_bytes + entry->payload_bytes : first;
    return next < first + fatbin->bytes ? (const struct fatbin_entry *)next : NULL;
}

/* A length of 15 goes on in the bytes that follow, for as long as they are 255. */
static size_t lz4_length(size_t length, const unsigned char **from)
{
    for (bool more = length == 15; more; (*from)++) {
        length += **from;
        more = **from == 255;
    }
    return length;
}

/* LZ4's block format, the default of CUDA 12: literal runs alternate with repeats. */
static size_t unpack_lz4(char *to, size_t capacity, const unsigned char *from, size_t bytes)
{
    size_t filled = 0;
    for (const unsigned char *end = from + bytes; from < end;) {
        unsigned lengths = *from++;
        size_t length = lz4_length(lengths >> 4, &from);
        if (length > capacity - filled)
            return 0;
        memcpy(to + filled, from, length);
        filled += length;
        if ((from += length) >= end)
            break;
        size_t distance = from[0] | from[1] << 8;
        from += 2;
        length = lz4_length(lengths & 15, &from) + 4;
        if (distance > filled || length > capacity - filled)
            return 0;
        for (; length; length--, filled++)
            to[filled] = to[filled - distance];
    }
    return filled;
}

char *fatbin_text(const struct fatbin_entry *entry)
{
    const unsigned char *payload = (const unsigned char *)entry + entry->header_bytes;
    if (!entry->packed_bytes)
        return strndup((const char *)payload, entry->payload_bytes);
    char *text = node_allocate(entry->unpacked_bytes + 1, 1);
    uint32_t magic;
    memcpy(&magic, payload, sizeof magic);
    size_t bytes = magic == ZSTD_MAGICNUMBER
                       ? ZSTD_decompress(text, entry->unpacked_bytes, payload, entry->packed_bytes)
                       : unpack_lz4(text, entry->unpacked_bytes, payload, entry->packed_bytes);
    if (bytes != entry->unpacked_bytes)
        node_fatal("cannot unpack the PTX for compute_%u", entry->architecture);
    return text;
}
