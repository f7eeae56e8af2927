/*
 * Every rank has a hand, and the leader a dealer too, which hears from its own hand as from any
 * other. A letter is a JSON object. The dealer's have an `order`, or say `end`. A hand's have an
 * `outcome`, the `signal` that it got, or, last of all and only after `end`, say `gone`.
 */
#include "config.h"

#include "src/judge/dealing.h"

#include "src/cli/print.h"
#include "src/cluster/post.h"
#include "src/cluster/watch.h"
#include "src/judge/outcome.h"
#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

/* MPI cannot wake a sleeper, so these are how late a letter may be seen. */
#define SHORTEST_NAP_S 0.001
#define DEALERS_NAP_S 0.005
#define LONGEST_NAP_S 0.05

struct hand {
    struct cm_post post;
    struct cm_keeper *keeper;
    bool busy, signalled, gone;
};

struct dealer {
    struct cm_post *post;
    struct cm_deck *deck;
    int next;
    int *held;     /* by rank: its task */
    int *returned; /* tasks, at most one from each rank */
    int *idle;     /* ranks, the next to be served last */
    int returned_count, idle_count, busy_count, retired_count, gone_count;
    bool ending;
};

/* Takes over the reference. */
static void send_letter(struct cm_post *post, int rank, json_t *letter)
{
    cm_post_send(post, rank, json_dumps(letter, JSON_COMPACT));
    json_decref(letter);
}

static void rest(struct hand *hand)
{
    hand->busy = false;
    cm_watch_safe_phase("the dealing of candidates");
    cm_watch_state(CM_AGREEING);
}

static void hand_in(struct hand *hand, json_t *outcome)
{
    json_object_set_new(outcome, "rank", json_integer(hand->post.team->rank));
    cm_set_text(outcome, "host", cm_host_name());
    send_letter(&hand->post, 0, json_pack("{s:o}", "outcome", outcome));
    rest(hand);
}

static void take_order(struct hand *hand, const json_t *order)
{
    struct cm_error error = {0};
    char *phase = cm_format("the judging of %s", cm_text_of(order, "name"));
    cm_watch_safe_phase(cm_printable(phase));
    cm_watch_state(CM_WORKING);
    free(phase);
    hand->busy = cm_keeper_order(hand->keeper, order, &error);
    if (!hand->busy)
        hand_in(hand, cm_unfit_rank(error.text));
}

static void drop_work(struct hand *hand)
{
    cm_keeper_close(hand->keeper);
    rest(hand);
}

static void report_signal(struct hand *hand)
{
    json_t *letter = json_pack("{s:s}", "signal", cm_stop_signal_name());
    cm_set_text(letter, "host", cm_host_name());
    send_letter(&hand->post, 0, letter);
    hand->signalled = true;
    drop_work(hand);
}

static void end_dealing(struct dealer *dealer)
{
    for (int rank = 0; !dealer->ending && rank < dealer->post->team->ranks; rank++)
        send_letter(dealer->post, rank, json_pack("{s:b}", "end", true));
    dealer->ending = true;
}

static void deal(struct dealer *dealer)
{
    const struct cm_deck *deck = dealer->deck;
    while (!dealer->ending && dealer->idle_count &&
           (dealer->returned_count || dealer->next < deck->tasks)) {
        int rank = dealer->idle[--dealer->idle_count];
        bool again = dealer->returned_count;
        int task = again ? dealer->returned[--dealer->returned_count] : dealer->next++;
        json_t *order = deck->order(deck->context, task);
        json_object_set_new(order, "again", json_boolean(again));
        dealer->held[rank] = task;
        dealer->busy_count++;
        send_letter(dealer->post, rank, json_pack("{s:o}", "order", order));
    }
}

/*
 * A rank without a compiler would soon draw most of the sources, so it leaves them to the others.
 * The last one stays: it can still judge libraries, and gives each source the reason.
 */
static bool gives_way(const struct dealer *dealer, const json_t *outcome)
{
    return json_is_true(json_object_get(outcome, "no_compiler")) &&
           dealer->retired_count + 1 < dealer->post->team->ranks;
}

/* The rank gets its next task first, so that it does not wait for the disk. */
static void take_outcome(struct dealer *dealer, int rank, const json_t *outcome)
{
    const struct cm_deck *deck = dealer->deck;
    int task = dealer->held[rank];
    bool leaves = gives_way(dealer, outcome);
    const char *unfit = cm_text_of(outcome, leaves ? "reason" : "unfit");
    bool done = !leaves && (!*unfit || *cm_text_of(outcome, "status"));
    dealer->busy_count--;
    if (*unfit) {
        dealer->retired_count++;
        deck->retired(deck->context, rank, cm_text_of(outcome, "host"), unfit);
    } else {
        dealer->idle[dealer->idle_count++] = rank;
    }
    if (!done)
        dealer->returned[dealer->returned_count++] = task;
    deal(dealer);
    if ((done && !deck->done(deck->context, task, outcome)) || dealer->busy_count == 0)
        end_dealing(dealer);
}

static void take_signal(struct dealer *dealer, int rank, const json_t *letter)
{
    struct cm_deck *deck = dealer->deck;
    if (!dealer->ending) {
        deck->stop.rank = rank;
        cm_copy_text(deck->stop.signal, sizeof deck->stop.signal, cm_text_of(letter, "signal"));
        cm_copy_text(deck->stop.host, sizeof deck->stop.host, cm_text_of(letter, "host"));
    }
    end_dealing(dealer);
}

static void tell_dealer(struct dealer *dealer, int rank, const json_t *letter)
{
    if (json_object_get(letter, "outcome"))
        take_outcome(dealer, rank, json_object_get(letter, "outcome"));
    else if (json_object_get(letter, "signal"))
        take_signal(dealer, rank, letter);
    else
        dealer->gone_count++;
}

/* False if there is none. */
static bool read_letter(struct hand *hand, struct dealer *dealer)
{
    int from;
    char *text = cm_post_receive(&hand->post, &from);
    if (!text)
        return false;
    json_t *letter = json_loads(text, 0, NULL), *part;
    if ((part = json_object_get(letter, "order"))) {
        if (!hand->signalled)
            take_order(hand, part);
    } else if (json_object_get(letter, "end")) {
        drop_work(hand);
        send_letter(&hand->post, 0, json_pack("{s:b}", "gone", true));
        hand->gone = true;
    } else if (dealer->held) {
        tell_dealer(dealer, from, letter);
    }
    json_decref(letter);
    free(text);
    return true;
}

static void start_dealing(struct dealer *dealer)
{
    int ranks = dealer->post->team->ranks;
    dealer->held = cm_allocate(ranks, sizeof(int));
    dealer->returned = cm_allocate(ranks, sizeof(int));
    dealer->idle = cm_allocate(ranks, sizeof(int));
    while (dealer->idle_count < ranks) {
        dealer->idle[dealer->idle_count] = ranks - 1 - dealer->idle_count;
        dealer->idle_count++;
    }
    deal(dealer);
    if (dealer->busy_count == 0)
        end_dealing(dealer);
}

/* A letter is most likely just after the last. A busy hand expects none but `end`. */
static double nap_s(struct hand *hand, double quiet_s)
{
    const struct cm_team *team = hand->post.team;
    if (!cm_post_is_empty(&hand->post))
        return SHORTEST_NAP_S;
    double longest_s = team->rank == 0 && team->ranks > 1 ? DEALERS_NAP_S : LONGEST_NAP_S;
    return hand->busy ? longest_s : fmin(fmax(quiet_s / 4, SHORTEST_NAP_S), longest_s);
}

void cm_deal(const struct cm_team *team, struct cm_deck *deck, struct cm_keeper *keeper)
{
    struct hand hand = {{team}, keeper};
    struct dealer dealer = {&hand.post, deck};
    enum cm_watch_state before = cm_watch_state(CM_AGREEING);
    rest(&hand);
    if (team->rank == 0)
        start_dealing(&dealer);
    for (double heard_s = cm_now();;) {
        if (cm_stop_signal() && !hand.signalled && !hand.gone)
            report_signal(&hand);
        if (read_letter(&hand, &dealer)) {
            heard_s = cm_now();
            continue;
        }
        if (hand.gone && (team->rank != 0 || dealer.gone_count == team->ranks) &&
            cm_post_is_empty(&hand.post))
            break;
        double seconds = nap_s(&hand, cm_now() - heard_s);
        json_t *outcome = hand.busy ? cm_keeper_wait(keeper, seconds) : NULL;
        if (outcome && cm_stop_signal()) {
            /* It may have died of that signal, which the shells that nvcc starts unblock. */
            json_decref(outcome);
        } else if (outcome) {
            hand_in(&hand, outcome);
            heard_s = cm_now();
        } else if (!hand.busy) {
            cm_sleep_until(cm_now() + seconds);
        }
    }
    cm_watch_state(before);
    free(dealer.held);
    free(dealer.returned);
    free(dealer.idle);
}
