#include "tests/emulator/ptx/counters.h"

#include <ctype.h>
#include <inttypes.h>

enum { BANKS = 32, BANK_BYTES = 4 };

/* Adds the value to the set, and says whether it was new. */
static bool insert(uint64_t *set, unsigned *count, uint64_t value)
{
    for (unsigned i = 0; i < *count; i++)
        if (set[i] == value)
            return false;
    set[(*count)++] = value;
    return true;
}

void count_sectors(struct traffic *traffic, const uint64_t addresses[LANES], uint32_t lanes)
{
    uint64_t sectors[LANES];
    unsigned count = 0;
    FOR_EACH_LANE(lane, lanes)
    insert(sectors, &count, addresses[lane] / SECTOR_BYTES);
    traffic->requests += lanes != 0;
    traffic->cost += count;
}

/* The passes beyond the first that these lanes need. Lanes that want the same word share a pass.
 * Wide accesses are aligned, so their first banks tell for the rest. */
static unsigned extra_passes(const uint64_t addresses[LANES], uint32_t lanes)
{
    uint64_t words[LANES];
    unsigned count = 0, depth[BANKS] = {0}, deepest = 1;
    FOR_EACH_LANE(lane, lanes)
    {
        uint64_t word = addresses[lane] / BANK_BYTES;
        if (insert(words, &count, word) && ++depth[word % BANKS] > deepest)
            deepest = depth[word % BANKS];
    }
    return deepest - 1;
}

/* The banks serve 128 bytes at a time: a warp of 4-byte accesses, or a quarter of 16-byte ones. */
void count_bank_conflicts(struct traffic *traffic, const uint64_t addresses[LANES], uint32_t lanes,
                          unsigned bytes)
{
    unsigned together = bytes > BANK_BYTES ? BANKS * BANK_BYTES / bytes : LANES;
    for (unsigned first = 0; first < LANES; first += together)
        traffic->cost += extra_passes(addresses, lanes & ALL_LANES >> (LANES - together) << first);
    traffic->requests += lanes != 0;
}

static void write_traffic(FILE *file, const char *name, const char *cost, struct traffic traffic)
{
    fprintf(file, ", \"%s_requests\": %" PRIu64 ", \"%s_%s\": %" PRIu64, name, traffic.requests,
            name, cost, traffic.cost);
}

static bool same_form(const struct instruction *a, const struct instruction *b)
{
    if (a->opcode != b->opcode || a->operand_count != b->operand_count ||
        !token_equals(lexer_start(a->text.text).next, lexer_start(b->text.text).next))
        return false;
    /* The third operand of a cp.async is its size, and the last two of a wgmma transpose. */
    if (!strcmp(a->opcode->name, "cp.async.global"))
        return a->operands[2].slot == b->operands[2].slot;
    return a->operands[6].slot == b->operands[6].slot && a->operands[7].slot == b->operands[7].slot;
}

/* One example of each form that ran. */
static void write_forms(FILE *file, const struct ptx_kernel *kernel)
{
    const char *separator = "";
    for (struct instruction *in = kernel->code; in < kernel->code + kernel->code_length; in++) {
        if (!in->executed || !in->opcode->listed)
            continue;
        fprintf(file, "%s\"", separator);
        for (int i = 0; i < in->text.length; i++)
            fputc(isspace((unsigned char)in->text.text[i]) ? ' ' : in->text.text[i], file);
        fputc('"', file);
        separator = ", ";
        for (struct instruction *later = in; later < kernel->code + kernel->code_length; later++)
            if (later->executed && same_form(in, later))
                later->executed = false;
    }
}

/* Descriptors and tensor maps are data, so an instruction's text does not tell its swizzle. */
static void write_swizzles(FILE *file, const struct counters *counters)
{
    static const char *const uses[USES] = {"load",         "store", "A",
                                           "A transposed", "B",     "B transposed"};
    const char *separator = "";
    for (int use = 0; use < USES; use++) {
        FOR_EACH_LANE(swizzle, counters->swizzles[use])
        {
            fprintf(file, "%s\"%s %d\"", separator, uses[use], swizzle ? 16 << swizzle : 0);
            separator = ", ";
        }
    }
}

void write_counters(const struct cluster *cluster)
{
    const struct ptx_launch *launch = cluster->launch;
    const struct counters *counters = &cluster->counters;
    FILE *file = launch->counters;
    fprintf(file, "{\"kernel\": \"%s\", \"gpu\": %d", launch->kernel->signature.name, launch->gpu);
    fprintf(file, ", \"grid\": [%u, %u, %u]", launch->grid[0], launch->grid[1], launch->grid[2]);
    fprintf(file, ", \"block\": [%u, %u, %u]", launch->block[0], launch->block[1],
            launch->block[2]);
    fprintf(file, ", \"warp_instructions\": %" PRIu64, counters->instructions);
    write_traffic(file, "global_load", "sectors", counters->global_loads);
    write_traffic(file, "global_store", "sectors", counters->global_stores);
    write_traffic(file, "shared_load", "conflicts", counters->shared_loads);
    write_traffic(file, "shared_store", "conflicts", counters->shared_stores);
    fputs(", \"forms\": [", file);
    write_forms(file, launch->kernel);
    fputs("], \"swizzles\": [", file);
    write_swizzles(file, counters);
    fputs("]}\n", file);
    fflush(file);
}
