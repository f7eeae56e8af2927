/*
 * The checksum of memory: the sum of a hash of each 8-byte word and its place. The hash is one to
 * one in the word, so any change within one word changes the sum. Sums may be formed in any order.
 */
#ifndef CM_CHECKSUM_H
#define CM_CHECKSUM_H

#include <clustermark/reduction.h>

CM_INLINE uint64_t cm_checksum_word(uint64_t word, uint64_t place)
{
    return cm_hash(word, place);
}

/* The bytes from `from` to `bytes`, which are few, as words filled up with zeros. */
CM_INLINE uint64_t cm_checksum_tail(const void *data, uint64_t from, uint64_t bytes,
                                    uint64_t first_place)
{
    uint64_t sum = 0;
    for (; from < bytes; from += 8) {
        uint64_t word = 0;
        for (uint64_t i = 0; i < 8 && from + i < bytes; i++)
            word |= (uint64_t)((const unsigned char *)data)[from + i] << 8 * i;
        sum += cm_checksum_word(word, first_place + from / 8);
    }
    return sum;
}

#endif
