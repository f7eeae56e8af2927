#include "config.h"

#include "src/cluster/ending.h"

#include "src/cluster/team.h"
#include "src/support/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <limits.h>
#include <mpi.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What writing the cause, and then MPI_Abort, may each take: either can hang. */
enum { LAST_STEP_S = 10, EPILOGUE_S = 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char ending_file[PATH_MAX];
static atomic_int world_rank = -1, status = CM_EXIT_INCOMPLETE;
static int hang_status = CM_EXIT_INCOMPLETE, wrong_status = CM_EXIT_WRONG;
static cm_epilogue *_Atomic epilogue;
static void (*_Atomic flush)(void);

void cm_ending_set_flush(void (*function)(void))
{
    flush = function;
}

void cm_ending_set_epilogue(cm_epilogue *function)
{
    epilogue = function;
}

void cm_ending_set_file(const char *path)
{
    pthread_mutex_lock(&lock);
    cm_copy_text(ending_file, sizeof ending_file, path ? path : "");
    pthread_mutex_unlock(&lock);
}

void cm_ending_note_wrong(void)
{
    status = wrong_status;
}

void cm_ending_use_statuses(int error, int hang, int wrong)
{
    status = error;
    hang_status = hang;
    wrong_status = wrong;
}

void cm_ending_set_rank(int rank)
{
    world_rank = rank;
}

static json_t *describe(const struct cm_ending *ending)
{
    char text[2048];
    cm_copy_text(text, sizeof text, ending->text);
    cm_repair_utf8(text);
    int index = ending->where->index;
    return json_pack("{s:s, s:s, s:o, s:s, s:s?, s:s?}", "cause", ending->cause, "text", text,
                     "case", index < 0 ? json_null() : json_integer(index), "phase",
                     ending->where->phase, "ranks", ending->ranks, "hosts", ending->hosts);
}

bool cm_ending_record(const struct cm_ending *ending)
{
    pthread_mutex_lock(&lock);
    int file = *ending_file ? open(ending_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    pthread_mutex_unlock(&lock);
    if (file < 0)
        return false;
    json_t *description = describe(ending);
    char *text = json_dumps(description, 0);
    dprintf(file, "%s\n", text ? text : "");
    fsync(file);
    close(file);
    free(text);
    json_decref(description);
    return true;
}

static void leave(int unused)
{
    (void)unused;
    _exit(status);
}

/* Of several ranks that end the job, the first has the epilogue, and the others wait for its end.
 */
static void *record_aside(void *ending)
{
    cm_use_c_locale();
    bool first = cm_ending_record(ending);
    char path[PATH_MAX];
    pthread_mutex_lock(&lock);
    cm_copy_text(path, sizeof path, ending_file);
    pthread_mutex_unlock(&lock);
    cm_epilogue *function = epilogue;
    if (!function || !*path)
        return NULL;
    if (!first && access(path, F_OK) == 0)
        sleep(EPILOGUE_S);
    else if (function(dirname(path)) == CM_EXIT_WRONG)
        status = wrong_status;
    return NULL;
}

/* Inside MPI_Init and MPI_Finalize there is no MPI_Abort, and srun would wait for a stopped rank.
 */
static void abort_through_pmix(void)
{
    void *library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
    int (*pmix_abort)(int status, const char *message, void *processes, size_t count) = NULL;
    if (library)
        *(void **)&pmix_abort = dlsym(library, "PMIx_Abort");
    if (pmix_abort)
        pmix_abort(status, "the job hangs", NULL, 0);
}

void cm_end_job(const struct cm_ending *ending)
{
    static atomic_flag under_way = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&under_way))
        pause();
    if (status != wrong_status && strcmp(ending->cause, "hang") == 0)
        status = hang_status;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leave}, NULL);
    int aside_s = LAST_STEP_S + (epilogue ? EPILOGUE_S : 0);
    alarm(aside_s + LAST_STEP_S);
    if (flush)
        flush();
    cm_say("%s", ending->text);

    /* The file system may be what has hung. */
    pthread_t writer;
    if (pthread_create(&writer, NULL, record_aside, (void *)ending) == 0)
        pthread_timedjoin_np(writer, NULL, &(struct timespec){time(NULL) + aside_s});
    if (world_rank >= 0)
        MPI_Abort(MPI_COMM_WORLD, status);
    else if (strcmp(ending->cause, "hang") == 0)
        abort_through_pmix();
    _exit(status);
}

void cm_abort(const char *format, ...)
{
    char cause[1024], text[1200], rank[16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(rank, sizeof rank, "%d", world_rank);
    snprintf(text, sizeof text, "rank %s on %s ends the job: %s", rank, cm_host_name(), cause);
    struct cm_activity where = cm_watch_activity();
    cm_end_job(
        &(struct cm_ending){"error", world_rank < 0 ? cause : text, &where, rank, cm_host_name()});
}
