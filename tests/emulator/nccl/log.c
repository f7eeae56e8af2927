#include "log.h"

#include <pthread.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum level { NONE, VERSION, WARN, INFO };

static struct {
    enum level level;
    bool init, net; /* the subsystems that are logged */
    FILE *file;
    const char *network;
    bool gdr;
} state;

int log_version(void)
{
    const char *given = getenv("EMULATOR_NCCL_VERSION");
    return given ? (int)strtol(given, NULL, 10) : NCCL_VERSION_CODE;
}

static bool is(const char *name, const char *value)
{
    const char *given = getenv(name);
    return given && !strcasecmp(given, value);
}

/* What the environment already has stays. */
static void read_configuration(const char *path)
{
    char line[1024];
    FILE *file = fopen(path, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *value = line, *name = strsep(&value, "=");
        if (value && name[0] != '#')
            setenv(name, strsep(&value, "\n"), 0);
    }
    if (file)
        fclose(file);
}

static void configure(void)
{
    const char *named = log_version() >= 22300 ? getenv("NCCL_CONF_FILE") : NULL;
    const struct passwd *user = getpwuid(getuid());
    const char *home = log_version() >= 23000 ? getenv("HOME") : user ? user->pw_dir : NULL;
    char own[1024];
    snprintf(own, sizeof own, "%s/.nccl.conf", home ? home : "");
    read_configuration(named && *named ? named : own);
    read_configuration("/etc/nccl.conf");
}

static bool logs_subsystem(const char *name, bool by_default)
{
    const char *list = getenv("NCCL_DEBUG_SUBSYS");
    if (!list)
        return by_default;
    return (strcasestr(list, name) || strcasestr(list, "ALL")) != (list[0] == '^');
}

static FILE *open_file(const char *pattern)
{
    char *path = NULL;
    size_t length;
    FILE *name = open_memstream(&path, &length);
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'h')
            fprintf(name, "%.*s", (int)strcspn(node_get()->host, "."), node_get()->host);
        else if (pattern[0] == '%' && pattern[1] == 'p')
            fprintf(name, "%d", getpid());
        else
            fputc(*pattern, name);
        pattern += pattern[0] == '%' && pattern[1] && strchr("hp%", pattern[1]);
    }
    fclose(name);
    FILE *file = fopen(path, "w");
    free(path);
    if (file)
        setbuf(file, NULL);
    return file ? file : stdout;
}

/* Every line of information here belongs to INIT, and those with `net` to NET as well. */
__attribute__((format(printf, 3, 4))) static void say(enum level level, bool net,
                                                      const char *format, ...)
{
    if (state.level < level || (level == INFO && !state.init && !(net && state.net)))
        return;
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (level == VERSION)
        fprintf(state.file, "%s\n", text);
    else
        fprintf(state.file, "%s%s:%d:%d [0] %s %s\n", level == WARN ? "\n" : "", node_get()->host,
                getpid(), gettid(), level == WARN ? "net_ib.cc:1 NCCL WARN" : "NCCL INFO", text);
}

static void load_plugin(const char *provider)
{
    say(INFO, true, "NET/Plugin: Loaded net plugin AWS Libfabric (v%d)",
        log_version() >= 22600 ? 10 : 5);
    if (log_version() >= 22800)
        say(INFO, true, "Successfully loaded external network plugin /opt/ofi/libnccl-net.so");
    say(INFO, true, "NET/OFI Selected provider is %s, fabric is %s (found 1 nics)", provider,
        provider);
    state.network = "AWS Libfabric";
    state.gdr = strcmp(provider, "tcp") != 0;
}

static void choose_network(void)
{
    const char *kind = getenv("EMULATOR_NET");
    kind = !kind || is("NCCL_NET", "Socket") ? "none" : kind;
    if (!strncmp(kind, "ofi:", 4)) {
        load_plugin(kind + 4);
        return;
    }
    say(INFO, true, "NET/Plugin: Could not find: libnccl-net.so. ");
    state.gdr = !strcmp(kind, "ib");
    bool usable = state.gdr || !strcmp(kind, "ib-no-gdr");
    if (!strcmp(kind, "ib-denied"))
        say(WARN, true, "NET/IB : Unable to open device mlx5_0");
    else if (!usable && strcmp(kind, "none"))
        node_fatal("EMULATOR_NET: there is no network \"%s\"", kind);
    if (usable && !is("NCCL_IB_DISABLE", "1")) {
        say(INFO, true, "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:10.0.0.1<0>");
        state.network = "IB";
        return;
    }
    if (!is("NCCL_IB_DISABLE", "1"))
        say(INFO, true, "NET/IB : No device found.");
    say(INFO, true, "NET/Socket : Using [0]eth0:10.0.0.1<0>");
    state.network = "Socket";
    state.gdr = false;
}

static void start(void)
{
    configure();
    state.level = is("NCCL_DEBUG", "INFO") || is("NCCL_DEBUG", "TRACE") ? INFO
                  : is("NCCL_DEBUG", "WARN")                            ? WARN
                  : is("NCCL_DEBUG", "VERSION")                         ? VERSION
                                                                        : NONE;
    state.init = logs_subsystem("INIT", true);
    state.net = logs_subsystem("NET", false);
    const char *path = getenv("NCCL_DEBUG_FILE");
    state.file = path && state.level > VERSION ? open_file(path) : stdout;
}

/* Before 2.22 it goes to standard output, wherever the log goes. */
static void show_version(int rank)
{
    static bool shown;
    int version = log_version();
    bool old = version < 22200;
    if (shown || state.level == NONE || (rank != 0 && (old || state.level < INFO)))
        return;
    shown = true;
    char text[64];
    snprintf(text, sizeof text, "NCCL version %d.%d.%d+cuda%d.%d", version / 10000,
             version / 100 % 100, version % 100, CUDART_VERSION / 1000, CUDART_VERSION / 10 % 100);
    if (old) {
        puts(text);
        fflush(stdout);
    }
    if (!old || state.file != stdout)
        say(old || state.level == INFO ? INFO : VERSION, true, "%s", text);
}

void log_start(void)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    pthread_once(&started, start);
}

void log_init(int rank)
{
    static pthread_once_t chosen = PTHREAD_ONCE_INIT;
    log_start();
    show_version(rank);
    pthread_once(&chosen, choose_network);
    say(INFO, false, "Using network %s", state.network);
}

/* The ring's next rank stands for all the peers. */
void log_connections(const struct ncclComm *comm)
{
    static uint64_t latest;
    if (comm->size == 1 || latest == comm->segment.name.number)
        return;
    latest = comm->segment.name.number;
    int next = (comm->rank + 1) % comm->size;
    const struct member *self = &comm->segment.members[comm->rank];
    const struct member *peer = &comm->segment.members[next];
    char ends[64];
    snprintf(ends, sizeof ends, "%d[%d] -> %d[%d]", comm->rank, self->gpu, next, peer->gpu);
    if (strcmp(self->host, peer->host))
        say(INFO, true, "Channel 00/0 : %s [send] via NET/%s/0%s", ends, state.network,
            state.gdr ? "/GDRDMA" : "");
    else if (is("NCCL_P2P_DISABLE", "1") || node_get()->device_count == 1)
        say(INFO, false, "Channel 00 : %s via SHM/direct/direct", ends);
    else
        say(INFO, false, "Channel 00/0 : %s via P2P/CUMEM", ends);
}
