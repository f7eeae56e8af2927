#include "segment.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "clustermark-nccl-"

enum { PATH_BYTES = 256, STALE_SECONDS = 3600 };

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct segment_name *created_names;
static size_t created_count;
static pid_t creator;

static const char *path_of(const struct segment_name *name, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "%.*s/" PREFIX "%016llx", (int)sizeof name->folder, name->folder,
             (unsigned long long)name->number);
    return path;
}

static void remove_file(const struct segment_name *name)
{
    unlink(path_of(name, (char[PATH_BYTES]){0}));
}

static void remove_at_exit(const struct segment_name *name)
{
    pthread_mutex_lock(&names_lock);
    created_names = node_grow(created_names, created_count, sizeof *created_names);
    created_names[created_count++] = *name;
    creator = getpid();
    pthread_mutex_unlock(&names_lock);
}

/* An id dies with the process that made it, as the real one's socket does. */
__attribute__((destructor)) static void remove_created_files(void)
{
    for (size_t i = 0; i < created_count && creator == getpid(); i++)
        remove_file(&created_names[i]);
}

/* Those of processes that were killed before their communicator was complete. */
static void remove_stale_files(const char *folder)
{
    char pattern[PATH_BYTES];
    snprintf(pattern, sizeof pattern, "%s/" PREFIX "????????????????", folder);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (!lstat(found.gl_pathv[i], &status) && status.st_uid == getuid() &&
            time(NULL) - status.st_mtime > STALE_SECONDS)
            unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}

ncclResult_t segment_reserve(struct segment_name *name)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || *folder != '/' || strlen(folder) >= sizeof name->folder)
        folder = "/tmp";
    remove_stale_files(folder);

    *name = (struct segment_name){0};
    snprintf(name->folder, sizeof name->folder, "%s", folder);
    if (getentropy(&name->number, sizeof name->number))
        return REFUSE(ncclSystemError, "getentropy: %s", strerror(errno));
    char path[PATH_BYTES];
    int file = open(path_of(name, path), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return REFUSE(ncclSystemError, "cannot create %s: %s", path, strerror(errno));
    close(file);
    remove_at_exit(name);
    return ncclSuccess;
}

/* Byte 0 guards the file's size. A rank holds byte 1 + rank for as long as it takes part: unlike a
 * process id, that means the same in every namespace. */
static struct flock lock_on_byte(short type, int byte)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static void set_lock(int file, short type, int byte)
{
    struct flock lock = lock_on_byte(type, byte);
    while (fcntl(file, F_OFD_SETLKW, &lock))
        if (errno != EINTR)
            node_fatal("NCCL: cannot lock a file in TMPDIR: %s", strerror(errno));
}

static size_t bytes_for(size_t ranks)
{
    return ranks * sizeof(struct member) + 2 * ranks * ranks * sizeof(struct channel);
}

static void map(struct segment *segment)
{
    size_t bytes = bytes_for(segment->size);
    set_lock(segment->file, F_WRLCK, 0);
    off_t found = lseek(segment->file, 0, SEEK_END);
    if (found > 0 && (size_t)found != bytes)
        node_fatal("NCCL: rank %d says that there are %d ranks, and another rank disagrees",
                   segment->rank, segment->size);
    if (found == 0 && ftruncate(segment->file, bytes))
        node_fatal("NCCL: cannot extend a file in TMPDIR: %s", strerror(errno));
    set_lock(segment->file, F_UNLCK, 0);

    segment->members = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->file, 0);
    if (segment->members == MAP_FAILED)
        node_fatal("NCCL: cannot map a file in TMPDIR: %s", strerror(errno));
    /* Reading ahead would fill the holes of the file with pages of zeros. */
    madvise(segment->members, bytes, MADV_RANDOM);
}

ncclResult_t segment_join(struct segment *segment, const struct segment_name *name, int size,
                          int rank, int gpu, bool create)
{
    char path[PATH_BYTES];
    int file = open(path_of(name, path), O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
    if (file < 0)
        return REFUSE(ncclSystemError,
                      "rank %d: the id is not from ncclGetUniqueId, or is used up, or its maker "
                      "has left (%s)",
                      rank, strerror(errno));
    *segment = (struct segment){.name = *name, .file = file, .size = size, .rank = rank};
    map(segment);

    struct member *self = &segment->members[rank];
    if (atomic_exchange(&self->claimed, true))
        node_fatal("NCCL: two callers both claim to be rank %d", rank);
    set_lock(file, F_WRLCK, 1 + rank);
    const char *host = getenv("NCCL_HOSTID");
    snprintf(self->host, sizeof self->host, "%s", host ? host : node_get()->host);
    self->gpu = gpu;
    self->joined = true;
    if (segment_all_joined(segment))
        remove_file(name);
    return ncclSuccess;
}

bool segment_all_joined(const struct segment *segment)
{
    for (int rank = 0; rank < segment->size; rank++)
        if (!segment->members[rank].joined)
            return false;
    return true;
}

bool segment_has_lost(const struct segment *segment, int rank)
{
    struct flock lock = lock_on_byte(F_WRLCK, 1 + rank);
    return rank != segment->rank && segment->members[rank].joined &&
           !fcntl(segment->file, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

struct channel *segment_channel(const struct segment *segment, bool collective, int from, int to)
{
    struct channel *channels = (struct channel *)(segment->members + segment->size);
    return &channels[((size_t)from * segment->size + to) * 2 + collective];
}

void segment_close(struct segment *segment)
{
    if (!segment->members)
        return;
    remove_file(&segment->name);
    set_lock(segment->file, F_UNLCK, 1 + segment->rank);
    munmap(segment->members, bytes_for(segment->size));
    close(segment->file);
    segment->members = NULL;
}
