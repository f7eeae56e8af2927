#include "src/meter/counter.h"

#include "src/support/files.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Unsigned subtraction is right across a wrap at 2^64, and gives more than this for a step back. */
#define LONGEST_STEP (UINT64_C(1) << 56)

void cm_counter_read(struct cm_counter *counter, uint64_t count, bool restarted,
                     struct cm_reading *reading)
{
    double elapsed_s = reading->time_s - counter->moved_s;
    uint64_t step = count - counter->last + (count < counter->last ? counter->range : 0);
    if (counter->begun && (restarted || step > LONGEST_STEP)) {
        counter->total_j +=
            elapsed_s * (reading->power_w > 0 ? reading->power_w : counter->power_w);
    } else if (counter->begun && step) {
        counter->total_j += counter->unit_j * (double)step;
        counter->power_w = elapsed_s > 0 ? counter->unit_j * (double)step / elapsed_s : 0;
    }
    if (!counter->begun || restarted || step)
        counter->moved_s = reading->time_s;
    counter->begun = true;
    counter->last = count;
    reading->energy_j = counter->total_j;
}

bool cm_read_whole(const char *path, const char *unit, uint64_t *count)
{
    char line[96], *end;
    if (!cm_read_line(line, sizeof line, "%s", path) || !isdigit((unsigned char)*line))
        return false;
    *count = strtoull(line, &end, 10);
    end += strspn(end, " ");
    size_t length = strcspn(end, " ");
    return !unit || (length == strlen(unit) && strncmp(end, unit, length) == 0);
}
