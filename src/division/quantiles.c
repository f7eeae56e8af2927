/* Doubles that are not negative sort as their bits do, so each reduction settles a byte. */
#include "src/division/quantiles.h"

#include <math.h>

enum { QUARTILE, LOW_MIDDLE, HIGH_MIDDLE, WANTED };
enum { DIGITS = 256 };

struct cm_quantiles cm_team_quantiles(const struct cm_team *team, const double *values,
                                      size_t count)
{
    double total = (double)count, found[WANTED];
    cm_team_sum(team, &total, 1);
    if (total == 0)
        return (struct cm_quantiles){NAN, NAN};

    /* Each one's leading bytes, and its place among the numbers that have them. */
    uint64_t leading[WANTED] = {0};
    double places[WANTED] = {floor((total - 1) / 4), floor((total - 1) / 2), floor(total / 2)};
    for (int shift = 56; shift >= 0; shift -= 8) {
        double counts[WANTED][DIGITS] = {{0}};
        for (size_t i = 0; i < count; i++) {
            uint64_t bits;
            memcpy(&bits, &values[i], sizeof bits);
            for (int which = 0; which < WANTED; which++)
                counts[which][bits >> shift & 0xff] += bits >> shift >> 8 == leading[which];
        }
        cm_team_sum(team, (double *)counts, WANTED * DIGITS);
        for (int which = 0; which < WANTED; which++) {
            int digit = 0;
            while (digit < DIGITS - 1 && places[which] >= counts[which][digit])
                places[which] -= counts[which][digit++];
            leading[which] = leading[which] << 8 | digit;
        }
    }
    memcpy(found, leading, sizeof found);
    return (struct cm_quantiles){found[QUARTILE], (found[LOW_MIDDLE] + found[HIGH_MIDDLE]) / 2};
}
