/* The arithmetic of the tensor cores, which mma and wgmma share. In every type, a row of A and a
 * column of B are 32 bytes deep. */
#ifndef EMULATOR_PTX_PRODUCT_H
#define EMULATOR_PTX_PRODUCT_H

#include "tests/emulator/ptx/machine.h"

enum { PRODUCT_ROWS = 16, PRODUCT_COLUMNS = 8, DEPTH_BYTES = 32, SUM_REGISTERS = 4 };

/* Some rows of A or columns of B as numbers, one after another. */
struct factor {
    unsigned depth;
    float values[PRODUCT_ROWS * DEPTH_BYTES];
};

void widen_factor(struct factor *factor, struct format format, const void *lines, unsigned count);

/* Lane l holds word l % 4 of line l / 4, in each tile of 8 lines and 16 bytes. A register holds a
 * tile, and the registers go through the lines first. */
void lines_from_registers(void *lines, unsigned count, const struct warp *warp,
                          const struct operand *operand);

/* D = A B + C. Lane l holds row l / 4 and columns 2 * (l % 4) and the next: a register for each of
 * the two, first in the upper 8 rows and then in the lower. */
void multiply_factors(uint64_t *const d[SUM_REGISTERS], const struct factor *a,
                      const struct factor *b, uint64_t *const c[SUM_REGISTERS], enum type sum_type);

#endif
