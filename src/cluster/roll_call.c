/*
 * Finding out who has stalled. A rank that has waited too long pleads with rank 0 to call the roll;
 * if no call comes, with ranks 1, 2, 4, 8 and so on; and at last calls it itself. So however many
 * ranks wait, few call. Of those the lowest goes on, and judges the answers.
 */
#include "config.h"

#include "src/cluster/watchdog.h"

#include "src/cluster/ending.h"
#include "src/cluster/team.h"
#include "src/support/text.h"

#include <math.h>
#include <mpi.h>
#include <stdlib.h>

#define POLL_S 0.25
#define BUSY_POLL_S 0.01
/* How long a plea has to bring a call. */
#define PLEA_S 0.75

enum tag { PLEA, CALL, ANSWER };

struct message {
    int call; /* the caller's count of its calls, so that a late answer is known */
    struct cm_answer answer;
};

struct sending {
    struct message message;
    MPI_Request request;
    struct sending *next;
};

static struct {
    MPI_Comm comm;
    int rank, ranks;
    char (*hosts)[CM_HOST_BYTES];
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool running;
    void (*errand)(const void *); /* NULL once it is done */
    const void *errand_argument;

    /* The thread's own. */
    struct cm_timing timing;
    struct cm_answer standing;
    struct sending *sendings;
    double heard_s, pleaded_s; /* the last call, anyone's; and the last plea since */
    int candidate;             /* whom to plead with next */
    struct cm_answer *answers; /* NULL unless this rank is calling */
    int calls, missing;
    double answered_s;
} roll = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Never waits, since the other rank may be the one that has stopped. */
static void send_to(int rank, enum tag tag, int call)
{
    struct sending *sending = cm_allocate(1, sizeof *sending);
    *sending = (struct sending){{call, roll.standing}, MPI_REQUEST_NULL, roll.sendings};
    roll.sendings = sending;
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): finish_sendings completes it. */
    if (MPI_Isend(&sending->message, sizeof sending->message, MPI_BYTE, rank, tag, roll.comm,
                  &sending->request) != MPI_SUCCESS)
        sending->request = MPI_REQUEST_NULL;
}

static void finish_sendings(void)
{
    for (struct sending **link = &roll.sendings; *link;) {
        struct sending *sending = *link;
        int done = 0;
        if (MPI_Test(&sending->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
            link = &sending->next;
            continue;
        }
        *link = sending->next;
        free(sending);
    }
}

static void note_call(void)
{
    roll.heard_s = roll.timing.clock_s;
    roll.pleaded_s = -INFINITY;
    roll.candidate = 0;
}

static void drop_call(void)
{
    free(roll.answers);
    roll.answers = NULL;
}

static void call_roll(void)
{
    note_call();
    roll.answers = cm_allocate(roll.ranks, sizeof *roll.answers);
    roll.missing = roll.ranks - 1;
    roll.calls++;
    for (int rank = 0; rank < roll.ranks; rank++) {
        if (rank != roll.rank)
            send_to(rank, CALL, roll.calls);
        roll.standing = cm_deadline_consult(&roll.timing);
    }
    roll.answered_s = roll.timing.clock_s;
}

static void take(const struct message *message, enum tag tag, int from)
{
    if (tag == PLEA && !roll.answers && roll.timing.clock_s - roll.heard_s >= POLL_S) {
        call_roll();
    } else if (tag == CALL) {
        note_call();
        send_to(from, ANSWER, message->call);
        if (from < roll.rank)
            drop_call();
    } else if (tag == ANSWER && roll.answers && message->call == roll.calls) {
        roll.answers[from] = message->answer;
        roll.missing--;
        roll.answered_s = roll.timing.clock_s;
    }
}

/* A probe that finds nothing also moves MPI on, which may bring what the next one finds. */
static void read_messages(void)
{
    for (int misses = 0; misses < 4;) {
        int found = 0;
        MPI_Status status;
        struct message message;
        if (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, roll.comm, &found, &status) == MPI_SUCCESS &&
            found &&
            MPI_Recv(&message, sizeof message, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG,
                     roll.comm, MPI_STATUS_IGNORE) == MPI_SUCCESS)
            take(&message, status.MPI_TAG, status.MPI_SOURCE);
        else
            misses++;
    }
}

/* The wait runs from the last answer, since a large job's take a while to come in. */
static void judge(void)
{
    if (roll.missing > 0 && roll.timing.clock_s - roll.answered_s < roll.timing.answer_s)
        return;
    struct cm_stall stall;
    roll.answers[roll.rank] = roll.standing;
    if (cm_find_stall(roll.answers, (const char(*)[CM_HOST_BYTES])roll.hosts, roll.ranks, &stall))
        cm_end_job(&(struct cm_ending){"hang", stall.text, &stall.where, stall.ranks, stall.hosts});
    drop_call();
}

/* Early enough for a silent rank to be named at the timeout; and again as this rank's limit passes.
 */
static bool wants_call(void)
{
    const struct cm_answer *own = &roll.standing;
    double timeout_s = roll.timing.timeout_s, since_call_s = roll.timing.clock_s - roll.heard_s;
    return fmin(own->idle_s, since_call_s) >=
               fmax(timeout_s - roll.timing.answer_s, timeout_s / 2) ||
           (own->idle_s >= own->limit_s && since_call_s > own->idle_s - own->limit_s);
}

static void plead(void)
{
    if (roll.timing.clock_s - roll.pleaded_s < PLEA_S)
        return;
    if (roll.candidate >= roll.rank) {
        call_roll();
        return;
    }
    send_to(roll.candidate, PLEA, 0);
    roll.pleaded_s = roll.timing.clock_s;
    roll.candidate = roll.candidate ? 2 * roll.candidate : 1;
}

static void *attend(void *unused)
{
    cm_use_c_locale();
    pthread_mutex_lock(&roll.lock);
    while (roll.running) {
        if (roll.errand) {
            roll.errand(roll.errand_argument);
            roll.errand = NULL;
            pthread_cond_broadcast(&roll.wake);
        }
        pthread_mutex_unlock(&roll.lock);
        roll.standing = cm_deadline_consult(&roll.timing);
        read_messages();
        finish_sendings();
        if (roll.answers)
            judge();
        else if (wants_call())
            plead();
        else
            roll.candidate = 0;
        /* Making a connection takes MPI several turns on both sides. */
        double pause_s = roll.answers || roll.sendings ? BUSY_POLL_S : POLL_S;
        pthread_mutex_lock(&roll.lock);
        if (roll.running && !roll.errand)
            cm_cond_wait_until(&roll.wake, &roll.lock, cm_now() + pause_s);
    }
    pthread_mutex_unlock(&roll.lock);
    return unused;
}

void cm_roll_call_start(const struct cm_team *team)
{
    roll.running = true;
    roll.sendings = NULL;
    MPI_Comm_dup(MPI_Comm_f2c(team->mpi_handle), &roll.comm);
    MPI_Comm_rank(roll.comm, &roll.rank);
    MPI_Comm_size(roll.comm, &roll.ranks);
    roll.hosts = cm_allocate(roll.ranks, CM_HOST_BYTES);
    cm_copy_text(roll.hosts[roll.rank], CM_HOST_BYTES, cm_host_name());
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, roll.hosts, CM_HOST_BYTES, MPI_BYTE, roll.comm);
    /* Failing to reach a rank is an answer, and no error. */
    MPI_Comm_set_errhandler(roll.comm, MPI_ERRORS_RETURN);
    roll.heard_s = roll.pleaded_s = -INFINITY;
    cm_deadline_set_rank(roll.rank, roll.ranks);
    cm_cond_init(&roll.wake);
    if (pthread_create(&roll.thread, NULL, attend, NULL) != 0)
        cm_abort("cannot start the watchdog's thread");
}

void cm_roll_call_run(void (*function)(const void *), const void *argument)
{
    if (!roll.running)
        return;
    pthread_mutex_lock(&roll.lock);
    roll.errand = function;
    roll.errand_argument = argument;
    pthread_cond_broadcast(&roll.wake);
    while (roll.errand)
        pthread_cond_wait(&roll.wake, &roll.lock);
    pthread_mutex_unlock(&roll.lock);
}

void cm_roll_call_stop(void)
{
    if (!roll.running)
        return;
    pthread_mutex_lock(&roll.lock);
    roll.running = false;
    pthread_cond_signal(&roll.wake);
    pthread_mutex_unlock(&roll.lock);
    pthread_join(roll.thread, NULL);
    finish_sendings();
    /* MPI may still read what is left, so that stays allocated. */
    for (struct sending *sending = roll.sendings; sending; sending = sending->next)
        MPI_Request_free(&sending->request);
    drop_call();
    free(roll.hosts);
    /* The communicator stays too, or a message on its way could reach one that took its context. */
}
