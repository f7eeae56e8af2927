/* The counts that guide tuning without a card. */
#ifndef EMULATOR_PTX_COUNTERS_H
#define EMULATOR_PTX_COUNTERS_H

#include "tests/emulator/ptx/machine.h"

/* What these add to ptx_result.cost: about what they cost the interpreter. */
enum { MEMORY_REQUEST_COST = 6, MATRIX_PRODUCT_COST = 24 };

enum { SECTOR_BYTES = 32 };

/* Aligned accesses are at most 16 bytes wide, so each lies in one sector. */
void count_sectors(struct traffic *traffic, const uint64_t addresses[LANES], uint32_t lanes);

void count_bank_conflicts(struct traffic *traffic, const uint64_t addresses[LANES], uint32_t lanes,
                          unsigned bytes);

/* Writes the line of a finished launch. */
void write_counters(const struct cluster *cluster);

#endif
