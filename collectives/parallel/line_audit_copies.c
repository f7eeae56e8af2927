/* The audit of what is only copied: each sender seals a piece, and its receiver seals it again. */
#include "collectives/parallel/line_auditor.h"

#include "kernels/counts.h"

#include <inttypes.h>
#include <math.h>

enum { ALIGNED_BYTES = 1 << 16, SEAL_WORDS = sizeof(struct cm_seal) / 8 };

/* Of the pieces that this rank sends; as their senders made them of those that come; as found. */
enum seals { SENT, CLAIMED, FOUND, SEAL_KINDS };

void cm_copies_plan(struct cm_line_audit *a)
{
    struct cm_case *c = a->c;
    a->most_seals = 4 * (int64_t)c->ranks + 256;
    a->seals =
        cm_scratch(c, "audit's checksums", CM_UINT64, SEAL_KINDS * a->most_seals * SEAL_WORDS);
    a->aligned = cm_scratch(c, "audit's aligned copy", CM_UINT8, ALIGNED_BYTES);
    a->host_seals = cm_host_alloc(c, SEAL_KINDS * a->most_seals, sizeof *a->host_seals);
    a->transfers = cm_host_alloc(c, 2 * a->most_seals, sizeof *a->transfers);
}

static struct cm_seal *seal_at(const struct cm_line_audit *a, enum seals kind, int64_t index)
{
    return cm_at(a->c, a->seals, (kind * a->most_seals + index) * SEAL_WORDS);
}

/* Blocks. */
static const struct cm_seal *read_seals(const struct cm_line_audit *a, enum seals kind,
                                        int64_t count)
{
    struct cm_seal *host = a->host_seals + kind * a->most_seals;
    struct cm_stream *stream = a->c->stream;
    stream->device->ops->download(stream, host, seal_at(a, kind, 0), count * sizeof *host);
    return host;
}

static void blank_seals(const struct cm_line_audit *a, enum seals kind, int64_t count)
{
    struct cm_seal *host = a->host_seals + kind * a->most_seals;
    for (int64_t i = 0; i < count; i++)
        host[i] = (struct cm_seal){0, a->c->rank};
    cm_copy(a->c->stream, seal_at(a, kind, 0), host, count * sizeof *host);
}

/* A checksum needs 16-byte alignment, so other memory passes through a place that has it. */
static void seal(const struct cm_line_audit *a, struct cm_seal *to, const char *data, size_t bytes)
{
    struct cm_stream *stream = a->c->stream;
    if ((uintptr_t)data % 16 == 0) {
        stream->device->ops->checksum(stream, data, bytes, 0, &to->checksum);
        return;
    }
    void *aligned = cm_at(a->c, a->aligned, 0);
    for (size_t done = 0; done < bytes; done += ALIGNED_BYTES) {
        size_t length = cm_smaller(ALIGNED_BYTES, (int64_t)(bytes - done));
        cm_copy(stream, aligned, data + done, length);
        stream->device->ops->checksum(stream, aligned, length, done / 8, &to->checksum);
    }
}

struct pieces {
    const struct cm_transfer *all;
    int count;
};

/* What a move sends and receives. An all-gather's own piece, which all ranks get, is sent once. */
static struct pieces pieces_of(const struct cm_line_audit *a, const struct cm_move *move)
{
    if (move->transfers)
        return (struct pieces){move->transfers, move->count};
    const struct cm_call *call = &move->call;
    size_t bytes = call->count * cm_dtype_size(call->dtype);
    a->transfers[0] = (struct cm_transfer){CM_SEND, move->comm->rank, (void *)call->send, bytes};
    for (int peer = 0; peer < move->comm->ranks; peer++)
        a->transfers[1 + peer] =
            (struct cm_transfer){CM_RECEIVE, peer, (char *)call->receive + peer * bytes, bytes};
    return (struct pieces){a->transfers, 1 + move->comm->ranks};
}

/* Seals those that are sent, or those that have come, in their order. Gives their number. */
static int seal_pieces(const struct cm_line_audit *a, struct pieces pieces, enum seals kind)
{
    int count = 0;
    blank_seals(a, kind, cm_smaller(pieces.count, a->most_seals));
    for (const struct cm_transfer *t = pieces.all; t < pieces.all + pieces.count; t++)
        if (t->bytes && (t->direction == CM_SEND) == (kind == SENT))
            seal(a, seal_at(a, kind, count++), t->data, t->bytes);
    return count;
}

/*
 * Each seal goes straight after its piece, in the same exchange. A second exchange would match
 * wrongly, or wait for ever, wherever a peer groups the same transfers in another way.
 */
static const struct cm_move *with_seals(struct cm_line_audit *a, const struct cm_move *move)
{
    int count = 0, sent = 0, claimed = 0;
    for (const struct cm_transfer *t = move->transfers; t < move->transfers + move->count; t++) {
        a->transfers[count++] = *t;
        if (!t->bytes)
            continue;
        void *at =
            t->direction == CM_SEND ? seal_at(a, SENT, sent++) : seal_at(a, CLAIMED, claimed++);
        a->transfers[count++] =
            (struct cm_transfer){t->direction, t->peer, at, sizeof(struct cm_seal)};
    }
    a->sealed = (struct cm_move){move->comm, .transfers = a->transfers, .count = count};
    return &a->sealed;
}

/* Seals that never came must not pass for those of the move before, which may have been the same.
 */
static void spoil_claims(const struct cm_line_audit *a)
{
    struct cm_stream *stream = a->c->stream;
    stream->device->ops->set(stream, seal_at(a, CLAIMED, 0), 0xff,
                             a->most_seals * sizeof(struct cm_seal));
}

const struct cm_move *cm_copies_begin(struct cm_line_audit *a, const struct cm_move *move)
{
    if (move->transfers && move->count > a->most_seals)
        cm_abort("an exchange of %d transfers is more than the audit has room for (%" PRId64 ")",
                 move->count, a->most_seals);
    spoil_claims(a);
    seal_pieces(a, pieces_of(a, move), SENT);
    return move->transfers ? with_seals(a, move) : move;
}

static void gather_seals(const struct cm_line_audit *a, struct cm_comm *comm)
{
    struct cm_call call = {CM_ALL_GATHER, CM_UINT64, SEAL_WORDS, seal_at(a, SENT, 0),
                           seal_at(a, CLAIMED, 0)};
    comm->impl->collective(comm, a->c->stream, &call);
}

/* An exchange has no type, so its piece is told in bytes. */
static void blame_piece(const struct cm_line_audit *a, const struct cm_move *move,
                        const struct cm_transfer *piece, struct cm_seal claimed,
                        struct cm_seal found)
{
    bool typed = !move->transfers;
    int64_t size = typed ? cm_dtype_size(move->call.dtype) : 1;
    int64_t first = typed ? ((char *)piece->data - (char *)move->call.receive) / size : 0;
    cm_wrong_because(a->c, "received", first, NAN, NAN,
                     "%s: %s %" PRId64 " to %" PRId64 " from rank %" PRId64
                     " arrived with checksum %016" PRIx64 ", expected %016" PRIx64,
                     cm_move_name(a, move).text, typed ? "elements" : "bytes", first,
                     first + (int64_t)piece->bytes / size - 1, (int64_t)claimed.rank,
                     found.checksum, claimed.checksum);
}

void cm_copies_conclude(struct cm_line_audit *a, const struct cm_move *move)
{
    if (!move->transfers)
        gather_seals(a, move->comm);
    struct pieces pieces = pieces_of(a, move);
    int count = seal_pieces(a, pieces, FOUND);
    const struct cm_seal *claimed = read_seals(a, CLAIMED, count);
    const struct cm_seal *found = read_seals(a, FOUND, count);
    for (const struct cm_transfer *t = pieces.all; t < pieces.all + pieces.count; t++) {
        if (!t->bytes || t->direction == CM_SEND)
            continue;
        if (found->checksum != claimed->checksum)
            blame_piece(a, move, t, *claimed, *found);
        found++;
        claimed++;
    }
}

/* One whose checksum more than half of them have, or NULL. */
static const struct cm_seal *majority(const struct cm_seal *seals, int count)
{
    const struct cm_seal *leader = seals;
    int lead = 0, votes = 0;
    for (const struct cm_seal *s = seals; s < seals + count; s++) {
        leader = lead ? leader : s;
        lead += s->checksum == leader->checksum ? 1 : -1;
    }
    for (const struct cm_seal *s = seals; s < seals + count; s++)
        votes += s->checksum == leader->checksum;
    return 2 * votes > count ? leader : NULL;
}

void cm_copies_compare(struct cm_line_audit *a, struct cm_comm *comm, const char *where,
                       const struct cm_view *w)
{
    int64_t size = cm_dtype_size(w->dtype);
    spoil_claims(a);
    blank_seals(a, SENT, 1);
    seal(a, seal_at(a, SENT, 0), (const char *)w->tensor + w->first * size, w->width * size);
    gather_seals(a, comm);

    const struct cm_seal *seals = read_seals(a, CLAIMED, comm->ranks);
    uint64_t own = read_seals(a, SENT, 1)->checksum;
    /* Seals that never came are all alike. */
    if (seals[comm->rank].checksum != own) {
        cm_wrong_because(a->c, w->name, w->first, NAN, NAN,
                         "%s: the all-gather of the checksums of %s lost this rank's own", where,
                         w->name);
        return;
    }
    const struct cm_seal *usual = majority(seals, comm->ranks), *other = usual ? usual : seals;
    while (!usual && other->checksum == own)
        other++;
    if (other->checksum != own)
        cm_wrong_because(a->c, w->name, w->first, NAN, NAN,
                         "%s: %s[%" PRId64 " to %" PRId64 "] has checksum %016" PRIx64
                         " here, and %016" PRIx64 " on rank %" PRId64 "%s",
                         where, w->name, w->first, w->first + w->width - 1, own, other->checksum,
                         (int64_t)other->rank,
                         usual ? " and most others"
                               : "; there is no majority to say which is right");
}
