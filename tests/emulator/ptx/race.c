/* Finds two accesses to a byte of shared memory, one of them to write it, of which neither is sure
 * to be over before the other begins. See order.h. */
#include "tests/emulator/node/node.h"
#include "tests/emulator/ptx/access.h"

/* An access to some bytes of a chunk, kept until a later one stands for it. */
struct record {
    uint32_t next; /* in the chunk's list, or 0 */
    uint32_t time;
    uint16_t agent, bytes;
    enum access access;
    const struct instruction *instruction;
};

enum {
    PLAIN_READS = 1 << ACCESS_READ | 1 << ACCESS_ASYNC_READ,
    PLAIN_WRITES = 1 << ACCESS_WRITE | 1 << ACCESS_ASYNC_WRITE,
    WRITES = PLAIN_WRITES | 1 << ACCESS_STRONG_WRITE,
    ALL_KINDS = (1 << ACCESS_KINDS) - 1,
};

static const unsigned conflicting_kinds[ACCESS_KINDS] = {
    [ACCESS_READ] = WRITES,
    [ACCESS_ASYNC_READ] = WRITES,
    [ACCESS_WRITE] = ALL_KINDS,
    [ACCESS_ASYNC_WRITE] = ALL_KINDS,
    [ACCESS_STRONG_READ] = PLAIN_WRITES,
    [ACCESS_STRONG_WRITE] = PLAIN_READS | PLAIN_WRITES,
};

static _Noreturn void report_race(const struct accessor *who, const struct record *earlier,
                                  size_t byte, const char *lack)
{
    struct token mnemonic = lexer_start(earlier->instruction->text.text).next;
    warp_abort(who->warp, who->in, who->lane,
               "shared-memory race: %.*s at line %d %s byte %zu, with no %s since", mnemonic.length,
               mnemonic.text, earlier->instruction->line,
               WRITES >> earlier->access & 1 ? "wrote" : "read", byte, lack);
}

static void check_conflict(const struct accessor *who, const struct record *earlier, size_t byte)
{
    const struct knowledge *knowledge = who->warp->knowledge;
    bool is_async = earlier->access == ACCESS_ASYNC_READ || earlier->access == ACCESS_ASYNC_WRITE;
    if (earlier->time > knowledge->over[earlier->agent])
        report_race(who, earlier, byte, is_async ? "wait for it" : "barrier");
    if (who->access == ACCESS_ASYNC_READ && !is_async &&
        earlier->time > knowledge->fenced[earlier->agent])
        report_race(who, earlier, byte, "fence.proxy.async");
}

static void add_record(struct history *history, size_t chunk, struct record record)
{
    uint32_t index = history->first_free;
    if (index) {
        history->first_free = history->records[index].next;
    } else {
        index = ++history->last_used;
        while (history->capacity <= index)
            history->records = node_grow(history->records, history->capacity++, sizeof record);
    }
    record.next = history->chunks[chunk];
    history->records[index] = record;
    history->chunks[chunk] = index;
}

void check_shared_access(const struct accessor *who, size_t offset, unsigned bytes)
{
    struct history *history = &who->block->history;
    const uint32_t *over = who->warp->knowledge->over;
    size_t chunk = offset / CHUNK_BYTES;
    unsigned mask = ((1U << bytes) - 1) << offset % CHUNK_BYTES;
    unsigned conflicts = conflicting_kinds[who->access];
    unsigned stands_for = conflicts == ALL_KINDS ? ALL_KINDS : 1U << who->access;
    bool is_recorded = false;
    for (uint32_t *link = &history->chunks[chunk], index; (index = *link);) {
        struct record *record = &history->records[index];
        if (record->bytes & mask && conflicts >> record->access & 1)
            check_conflict(who, record, chunk * CHUNK_BYTES + __builtin_ctz(record->bytes & mask));
        bool is_own = record->agent == who->moment.agent && record->access == who->access;
        if (is_own && record->time >= who->moment.time) {
            record->bytes |= mask;
            is_recorded = true;
        } else if (stands_for >> record->access & 1 &&
                   (is_own || record->time <= over[record->agent])) {
            record->bytes &= ~mask;
        }
        if (record->bytes) {
            link = &record->next;
            continue;
        }
        *link = record->next;
        record->next = history->first_free;
        history->first_free = index;
    }
    if (!is_recorded)
        add_record(
            history, chunk,
            (struct record){0, who->moment.time, who->moment.agent, mask, who->access, who->in});
}

void note_visit(const struct accessor *who)
{
    if (!who->block->live_warps)
        warp_abort(who->warp, who->in, who->lane, "block %u of the cluster has exited",
                   who->block->rank);
    learn_moment(&who->block->visits, who->moment);
    who->block->visitors[who->moment.agent] = who->in;
}

void check_visits_are_over(struct warp *last)
{
    const struct block *block = last->block;
    for (unsigned agent = 0; agent < block->visits.count; agent++)
        if (block->visits.over[agent] > block->exited.over[agent])
            warp_abort(last, block->visitors[agent], 0,
                       "the block exits while this may still be using its shared memory");
}

void forget_shared_accesses(struct block *block)
{
    struct history *history = &block->history;
    if (history->last_used)
        memset(history->chunks, 0, chunk_count(block) * sizeof *history->chunks);
    history->last_used = history->first_free = 0;
    forget(&block->visits);
}
