/*
 * A task is up to CM_DECODE_MOST_ROWS queries against one KV head's prefix, or against the rest of
 * one request. The tasks are laid end to end, and the line is cut into equal shares. Each cut
 * splits at most one task, so there are few partial results whatever the lengths.
 */
#include "config.h"

#include "kernels/counts.h"
#include "kernels/decode_attention/schedule.h"

#include <inttypes.h>

const struct cm_impl *const cm_decode_impls[] = {
    &cm_decode_simd.impl,
#ifdef HAVE_CUDA
    &cm_decode_mma.impl,
#endif
    NULL,
};

/* Costs are counted in keys. Starting a task costs a few, and a tiny share is not worth merging. */
enum { CUT_KEYS = 16, TASK_COST = 32, LEAST_SHARE = 64 };

static bool within_limits(const struct cm_decode *p, struct cm_error *why)
{
    if (p->head_dim != 64 && p->head_dim != 128)
        return cm_error_set(why, "head_dim is %" PRId64 "; the kernels have 64 and 128",
                            p->head_dim);
    if (cm_product(p->batch, p->heads) > 1 << 24)
        return cm_error_set(why, "the kernels take batch x heads up to 2^24");
    if (cm_product(p->table_width, p->page_size) > 1 << 30)
        return cm_error_set(why, "the kernels take requests of at most 2^30 keys, in whole pages");
    if (cm_product(cm_product(p->pages, p->page_size), p->kv_heads) > INT32_MAX)
        return cm_error_set(why, "the kernels take a cache of under 2^31 keys, over all KV heads");
    return true;
}

bool cm_decode_lay_out(struct cm_decode_layout *layout, const struct cm_decode_impl *impl,
                       const struct cm_decode *p, const struct cm_device_info *info,
                       struct cm_error *why)
{
    if (!within_limits(p, why) || !impl->supports(p, info, why))
        return false;
    int workers = impl->workers_per_unit * (info->units > 0 ? info->units : 1);
    int64_t group = p->heads / p->kv_heads, queries = p->batch * p->heads;
    int64_t prefix_rows = p->prefix ? p->batch * group : 0;
    int64_t tasks = p->kv_heads * (p->batch * cm_pieces(group, CM_DECODE_MOST_ROWS) +
                                   cm_pieces(prefix_rows, CM_DECODE_MOST_ROWS));
    int64_t cut_rows = workers * cm_smaller(p->prefix ? prefix_rows : group, CM_DECODE_MOST_ROWS);
    int64_t merges = p->prefix ? queries : cm_smaller(queries, cut_rows);

    *layout = (struct cm_decode_layout){*p, .workers = workers, .free_rows = impl->free_rows};
    layout->merges_at = cm_decode_pieces_at(workers) +
                        (tasks + workers) * (int64_t)(sizeof(struct cm_decode_piece) / 4);
    layout->schedule_words =
        layout->merges_at + merges * (int64_t)(sizeof(struct cm_decode_merge) / 4);
    layout->partial_rows = (p->prefix ? 2 * merges : merges) + cut_rows;
    layout->workspace_floats = layout->partial_rows * (p->head_dim + 1);
    return true;
}

struct packer {
    const struct cm_decode_layout *layout;
    int32_t *starts;
    struct cm_decode_piece *pieces;
    struct cm_decode_merge *merges;
    int32_t piece_count, merge_count, partial_rows;

    int64_t total_cost, cost; /* of the whole line, and of what is packed */
    int sharers, worker;
    int64_t load, largest_load, total_load; /* the same without TASK_COST */
};

typedef void task_visitor(struct packer *, struct cm_decode_piece task);

static void visit_rows(struct packer *packer, task_visitor *visit, struct cm_decode_piece all)
{
    for (all.kv_head = 0; all.kv_head < packer->layout->problem.kv_heads; all.kv_head++) {
        for (int32_t done = 0; done < all.rows; done += CM_DECODE_MOST_ROWS) {
            struct cm_decode_piece task = all;
            task.first_row += done;
            task.rows = (int32_t)cm_smaller(all.rows - done, CM_DECODE_MOST_ROWS);
            visit(packer, task);
        }
    }
}

/* The prefix's tasks come first and together, so that those of one KV head meet in the cache. */
static void visit_tasks(struct packer *packer, const int32_t *lengths, task_visitor *visit)
{
    const struct cm_decode *p = &packer->layout->problem;
    int32_t group = (int32_t)(p->heads / p->kv_heads), prefix = (int32_t)p->prefix;
    if (prefix)
        visit_rows(packer, visit,
                   (struct cm_decode_piece){.rows = (int32_t)p->batch * group, .end_key = prefix});
    for (int32_t request = 0; request < p->batch; request++)
        visit_rows(packer, visit,
                   (struct cm_decode_piece){0, request * group, group, prefix, lengths[request]});
}

static int64_t key_cost(const struct packer *packer, const struct cm_decode_piece *piece)
{
    return cm_pieces(piece->rows, packer->layout->free_rows);
}

static void add_cost(struct packer *packer, struct cm_decode_piece task)
{
    packer->total_cost += TASK_COST + key_cost(packer, &task) * (task.end_key - task.first_key);
}

/* What is left of the present worker's share. */
static int64_t room(const struct packer *packer)
{
    int64_t each = packer->total_cost / packer->sharers,
            over = packer->total_cost % packer->sharers;
    return each * (packer->worker + 1) + cm_smaller(over, packer->worker + 1) - packer->cost;
}

static void next_worker(struct packer *packer)
{
    packer->starts[++packer->worker] = packer->piece_count;
    packer->load = 0;
}

static void add_piece(struct packer *packer, struct cm_decode_piece piece)
{
    int64_t load = key_cost(packer, &piece) * (piece.end_key - piece.first_key);
    packer->pieces[packer->piece_count++] = piece;
    packer->cost += load;
    packer->load += load;
    packer->total_load += load;
    if (packer->load > packer->largest_load)
        packer->largest_load = packer->load;
}

/* Sends the task's pieces, which are the last `count`, through the workspace. */
static void add_merges(struct packer *packer, struct cm_decode_piece task, int32_t count)
{
    const struct cm_decode *p = &packer->layout->problem;
    for (int32_t i = 0; i < count; i++)
        packer->pieces[packer->piece_count - count + i].partial =
            packer->partial_rows + i * task.rows;
    for (int32_t row = 0; row < task.rows; row++) {
        int32_t query = cm_decode_query((int)p->heads, (int)(p->heads / p->kv_heads), task.kv_head,
                                        task.first_row + row);
        /* With a prefix every query has a merge, which two tasks must find. */
        struct cm_decode_merge *merge = &packer->merges[p->prefix ? query : packer->merge_count];
        bool own = task.end_key > p->prefix;
        merge->query = query;
        *(own ? &merge->own : &merge->prefix) =
            (struct cm_decode_partials){packer->partial_rows + row, count, task.rows};
        packer->merge_count += own;
    }
    packer->partial_rows += count * task.rows;
}

static void pack(struct packer *packer, struct cm_decode_piece task)
{
    int32_t first_piece = packer->piece_count;
    int64_t cut_cost = CUT_KEYS * key_cost(packer, &task);
    struct cm_decode_piece piece = task;
    piece.partial = -1;
    packer->cost += TASK_COST;
    while (piece.first_key < task.end_key) {
        int64_t left = task.end_key - piece.first_key;
        bool last = packer->worker == packer->sharers - 1;
        int64_t keys = last ? left : (room(packer) + cut_cost / 2) / cut_cost * CUT_KEYS;
        if (keys > 0) {
            piece.end_key = piece.first_key + (int32_t)cm_smaller(keys, left);
            add_piece(packer, piece);
            piece.first_key = piece.end_key;
        }
        if (keys < left)
            next_worker(packer);
    }
    if (packer->layout->problem.prefix || packer->piece_count - first_piece > 1)
        add_merges(packer, task, packer->piece_count - first_piece);
}

struct cm_decode_packing cm_decode_schedule(const struct cm_decode_layout *layout,
                                            const int32_t *lengths, int32_t *schedule)
{
    memset(schedule, 0, layout->schedule_words * sizeof *schedule);
    struct packer packer = {
        .layout = layout,
        .starts = schedule + CM_DECODE_STARTS,
        .pieces = (struct cm_decode_piece *)(schedule + cm_decode_pieces_at(layout->workers)),
        .merges = (struct cm_decode_merge *)(schedule + layout->merges_at),
    };
    visit_tasks(&packer, lengths, add_cost);
    packer.sharers = (int)cm_smaller(layout->workers, cm_pieces(packer.total_cost, LEAST_SHARE));
    visit_tasks(&packer, lengths, pack);
    while (packer.worker < layout->workers)
        next_worker(&packer);
    schedule[CM_DECODE_MERGE_COUNT] = packer.merge_count;
    double mean_load = (double)packer.total_load / layout->workers;
    return (struct cm_decode_packing){packer.piece_count, mean_load / (double)packer.largest_load};
}
