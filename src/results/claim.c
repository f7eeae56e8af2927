#include "config.h"

#include "src/results/claim.h"

#include "src/cluster/team.h"
#include "src/cluster/watch.h"
#include "src/support/files.h"
#include "src/support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define BEAT_S 1.0
#define DEAD_AFTER_S 6.0
enum { TRIES = 20, LINE = 512 };

/* A room's file `owner` is one line: a counter, the process, where its id holds, and who it is. */
struct cm_claim {
    char *folder, *writer, *room, *draft, *owner, *line;
    pthread_t heart;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool released;
};

static void remove_room(const char *room)
{
    DIR *listing = opendir(room);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    rmdir(room);
}

/* The path of the first entry whose name starts so, to free; or NULL. */
static char *find_entry(const char *folder, const char *start)
{
    char *path = NULL;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && !path && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && strncmp(entry->d_name, start, strlen(start)) == 0)
            path = cm_format("%s/%s", folder, entry->d_name);
    if (listing)
        closedir(listing);
    return path;
}

static void remove_bid(const char *bid)
{
    char *room = find_entry(bid, "");
    if (room)
        remove_room(room);
    free(room);
    rmdir(bid);
}

/* Names this boot of this machine and this table of processes, in one word. */
static void describe_place(char *place, size_t size)
{
    char boot[64] = "";
    struct stat space = {0};
    cm_read_line(boot, sizeof boot, "/proc/sys/kernel/random/boot_id");
    stat("/proc/self/ns/pid", &space);
    snprintf(place, size, "%s/%s/%ju", cm_host_name(), boot, (uintmax_t)space.st_ino);
}

/* Opened anew each time: NFS shows a write to others only once the file is closed. */
static bool beat(const char *owner, const char *line, int flags, unsigned count)
{
    int file = open(owner, O_WRONLY | O_CLOEXEC | flags, 0666);
    if (file < 0)
        return false;
    bool ok = dprintf(file, "%010u %s\n", count, line) > 0;
    return close(file) == 0 && ok;
}

static void *keep_beating(void *argument)
{
    struct cm_claim *claim = argument;
    pthread_mutex_lock(&claim->lock);
    for (unsigned count = 1; !claim->released; count++)
        if (!cm_cond_wait_until(&claim->wake, &claim->lock, cm_now() + BEAT_S))
            beat(claim->owner, claim->line, 0, count);
    pthread_mutex_unlock(&claim->lock);
    return NULL;
}

/* Gives who holds the room, to free; NULL if it has died or gone. */
static char *live_holder(const char *room)
{
    char first[LINE], line[LINE], here[LINE], place[LINE] = "";
    if (!cm_read_line(first, sizeof first, "%s/owner", room))
        return NULL;
    char *rest = first + strcspn(first, " ");
    long process = strtol(rest, &rest, 10);
    int who = 0;
    sscanf(rest, "%511s %n", place, &who);
    describe_place(here, sizeof here);
    bool nearby = process > 0 && strcmp(place, here) == 0;
    for (double began_s = cm_now(); cm_now() - began_s < DEAD_AFTER_S; usleep(100000)) {
        cm_watch_progress();
        if ((nearby && kill((pid_t)process, 0) != 0 && errno == ESRCH) ||
            !cm_read_line(line, sizeof line, "%s/owner", room))
            return NULL;
        if (strcmp(line, first) != 0)
            return cm_format("%s", rest + who);
    }
    return NULL;
}

/* A rename onto a folder that has something in it fails, so of several bids one wins. Gives errno.
 */
static int bid_for(const struct cm_claim *claim)
{
    const char *token = strrchr(claim->room, '/') + 1;
    char *bid = cm_format("%s/bid-%s", claim->folder, token),
         *room = cm_format("%s/%s", bid, token);
    char *owner = cm_format("%s/owner", room);
    bool won = mkdir(bid, 0777) == 0 && mkdir(room, 0777) == 0 &&
               beat(owner, claim->line, O_CREAT, 0) && rename(bid, claim->writer) == 0;
    int cause = won ? 0 : errno;
    remove_bid(bid);
    free(bid);
    free(room);
    free(owner);
    return cause;
}

static bool win(const struct cm_claim *claim, const char *name, struct cm_error *error)
{
    int cause = 0;
    for (int try = 0; try < TRIES; try++) {
        if (mkdir(claim->folder, 0777) != 0 && errno != EEXIST)
            return cm_error_set(error, "cannot write %s: %s", name, strerror(errno));
        cause = bid_for(claim);
        if (cause == 0)
            return true;
        if (cause != ENOTEMPTY && cause != EEXIST && cause != ENOENT)
            break;
        char *room = find_entry(claim->writer, ""), *holder = room ? live_holder(room) : NULL;
        if (holder)
            cm_error_set(error, "another job is writing %s (%s); choose another name", name,
                         holder);
        else if (room)
            remove_room(room);
        free(room);
        free(holder);
        if (cm_error_is_set(error))
            return false;
    }
    return cm_error_set(error, "cannot write in %s: %s", claim->folder, strerror(cause));
}

static void free_claim(struct cm_claim *claim)
{
    rmdir(claim->writer);
    rmdir(claim->folder);
    char *texts[] = {claim->folder, claim->writer, claim->room,
                     claim->draft,  claim->owner,  claim->line};
    for (int i = 0; i < CM_LENGTH(texts); i++)
        free(texts[i]);
    free(claim);
}

struct cm_claim *cm_claim_take(const char *folder, const char *name, struct cm_error *error)
{
    uint64_t token = (uint64_t)(cm_now() * 1e9), random = 0;
    token ^= getrandom(&random, sizeof random, 0) > 0 ? random : (uint64_t)getpid() << 40;
    char place[LINE / 2];
    describe_place(place, sizeof place);
    const char *job = getenv("SLURM_JOB_ID");

    struct cm_claim *claim = cm_allocate(1, sizeof *claim);
    claim->folder = cm_format("%s", folder);
    claim->writer = cm_format("%s/writer", folder);
    claim->room = cm_format("%s/%016" PRIx64, claim->writer, token);
    claim->draft = cm_format("%s/draft", claim->room);
    claim->owner = cm_format("%s/owner", claim->room);
    claim->line = cm_format("%d %s process %d on %s%s%.20s", (int)getpid(), place, (int)getpid(),
                            cm_host_name(), job ? ", Slurm job " : "", job ? job : "");
    if (!win(claim, name, error)) {
        free_claim(claim);
        return NULL;
    }
    /* One that a kill left would keep the folder for ever. A live bidder tries again. */
    char *stale = find_entry(folder, "bid-");
    if (stale)
        remove_bid(stale);
    free(stale);

    pthread_mutex_init(&claim->lock, NULL);
    cm_cond_init(&claim->wake);
    if (pthread_create(&claim->heart, NULL, keep_beating, claim) != 0)
        cm_abort("cannot start a thread");
    return claim;
}

const char *cm_claim_draft(const struct cm_claim *claim)
{
    return claim->draft;
}

bool cm_claim_is_held(const struct cm_claim *claim)
{
    return access(claim->owner, F_OK) == 0 || (errno != ENOENT && errno != ESTALE);
}

void cm_claim_release(struct cm_claim *claim)
{
    if (!claim)
        return;
    pthread_mutex_lock(&claim->lock);
    claim->released = true;
    pthread_cond_signal(&claim->wake);
    pthread_mutex_unlock(&claim->lock);
    pthread_join(claim->heart, NULL);
    remove_room(claim->room);
    free_claim(claim);
}
