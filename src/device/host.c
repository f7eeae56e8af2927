#include "config.h"

#include "src/device/host.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <dirent.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%d"

void cm_host_cpus(int allowed[CM_MAX_CPUS])
{
    cpu_set_t set[CM_MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof set, set) != 0)
        cm_abort("cannot read the CPU set: the host has more than %d CPUs", CM_MAX_CPUS);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        allowed[cpu] = CPU_ISSET_S(cpu, sizeof set, set) != 0;

    /* With OMP_PROC_BIND, OpenMP has already narrowed this thread to the first of its places. */
    for (int place = 0; place < omp_get_num_places(); place++) {
        int count = omp_get_place_num_procs(place), *cpus = cm_allocate(count, sizeof *cpus);
        omp_get_place_proc_ids(place, cpus);
        for (int i = 0; i < count; i++)
            if (cpus[i] < CM_MAX_CPUS)
                allowed[cpus[i]] = 1;
        free(cpus);
    }
}

bool cm_host_bind(const int cpus[CM_MAX_CPUS])
{
    cpu_set_t set[CM_MAX_CPUS / CPU_SETSIZE];
    CPU_ZERO_S(sizeof set, set);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        if (cpus[cpu])
            CPU_SET_S(cpu, sizeof set, set);
    if (sched_setaffinity(0, sizeof set, set) != 0)
        return false;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *thread; threads && (thread = readdir(threads));)
        sched_setaffinity((pid_t)strtol(thread->d_name, NULL, 10), sizeof set, set);
    if (threads)
        closedir(threads);
    return true;
}

/* The first number of a list of CPUs, or `otherwise`. */
static int first_cpu(double number, int otherwise)
{
    return number >= 0 && number < CM_MAX_CPUS ? (int)number : otherwise;
}

int cm_host_core_of(int cpu)
{
    return first_cpu(cm_read_number(CPU_FOLDER "/topology/thread_siblings_list", cpu), cpu);
}

int cm_host_numa_node(void)
{
    enum { MOST_NODES = 64 };
    int allowed[CM_MAX_CPUS];
    cm_host_cpus(allowed);
    for (int node = 0; node < MOST_NODES; node++) {
        bool holds_all = true;
        for (int cpu = 0; cpu < CM_MAX_CPUS && holds_all; cpu++) {
            char path[96];
            snprintf(path, sizeof path, CPU_FOLDER "/node%d", cpu, node);
            holds_all = !allowed[cpu] || access(path, F_OK) == 0;
        }
        if (holds_all)
            return node;
    }
    return -1;
}

int64_t cm_host_cache_bytes(void)
{
    enum { ASSUMED_BYTES = 128 << 20 };
    int allowed[CM_MAX_CPUS];
    bool counted[CM_MAX_CPUS] = {false};
    int64_t total = 0;
    cm_host_cpus(allowed);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++) {
        for (int index = 4; allowed[cpu] && index >= 0; index--) {
            double kibibytes = cm_read_number(CPU_FOLDER "/cache/index%d/size", cpu, index);
            if (isnan(kibibytes))
                continue;
            int owner = first_cpu(
                cm_read_number(CPU_FOLDER "/cache/index%d/shared_cpu_list", cpu, index), cpu);
            total += counted[owner] ? 0 : (int64_t)kibibytes * 1024;
            counted[owner] = true;
            break;
        }
    }
    return total ? total : ASSUMED_BYTES;
}

/* The text after `key` on the first line of a file that starts with it, or "". */
static void read_field(const char *path, const char *key, char *value, size_t size)
{
    char line[PATH_MAX];
    FILE *file = fopen(path, "re");
    value[0] = '\0';
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0) {
            char *rest = line + strlen(key);
            cm_copy_text(value, size, cm_trim(rest + strspn(rest, " \t:")));
            break;
        }
    }
    if (file)
        fclose(file);
}

/* The least room under the limits of a control group and its ancestors. Page cache gives way. */
static double room_in_group(const char *mount, char *group, const char *limit_file,
                            const char *resident_key)
{
    double room = INFINITY;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char resident[32];
        *end = '\0';
        char *statistics = cm_format("%s%s/memory.stat", mount, group);
        read_field(statistics, resident_key, resident, sizeof resident);
        free(statistics);
        double limit = cm_read_number("%s%s/%s", mount, group, limit_file);
        room = fmin(room, limit - strtod(resident, NULL));
    }
    return room;
}

static double room_in_control_groups(void)
{
    double room = INFINITY;
    char line[PATH_MAX];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        char *version1 = strstr(line, ":memory:");
        if (version1)
            room = fmin(room, room_in_group("/sys/fs/cgroup/memory", cm_trim(version1 + 8),
                                            "memory.limit_in_bytes", "total_rss "));
        else if (strncmp(line, "0::", 3) == 0)
            room = fmin(room,
                        room_in_group("/sys/fs/cgroup", cm_trim(line + 3), "memory.max", "anon "));
    }
    if (file)
        fclose(file);
    return room;
}

static int64_t available_bytes(void)
{
    char kibibytes[32];
    read_field("/proc/meminfo", "MemAvailable", kibibytes, sizeof kibibytes);
    double bytes = kibibytes[0] ? 1024 * strtod(kibibytes, NULL)
                                : (double)sysconf(_SC_AVPHYS_PAGES) * (double)getpagesize();
    return (int64_t)fmax(0, fmin(bytes, room_in_control_groups()));
}

/* A tenth is left to MPI and the verifiers: Linux kills a process where it could have refused. */
int64_t cm_host_share_bytes(int ranks)
{
    return available_bytes() / 10 * 9 / ranks;
}

int64_t cm_host_resident_bytes(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    char kibibytes[32];
    read_field("/proc/self/status", "VmRSS", kibibytes, sizeof kibibytes);
    return (int64_t)(1024 * strtod(kibibytes, NULL));
}

bool cm_host_has_busy_thread(void)
{
    DIR *threads = opendir("/proc/self/task");
    int running = 0;
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        char line[256];
        bool known = *thread->d_name != '.' &&
                     cm_read_line(line, sizeof line, "/proc/self/task/%s/stat", thread->d_name);
        const char *name_end = known ? strrchr(line, ')') : NULL;
        running += name_end && strncmp(name_end, ") R", 3) == 0;
    }
    if (threads)
        closedir(threads);
    return running > 1;
}

void cm_host_model(char *name, size_t size)
{
    read_field("/proc/cpuinfo", "model name", name, size);
    if (name[0])
        return;
    /* Arm's kernel gives part numbers in place of a name. */
    char part[32];
    struct utsname system;
    uname(&system);
    read_field("/proc/cpuinfo", "CPU part", part, sizeof part);
    snprintf(name, size, "%.32s CPU %s", system.machine, part);
}

bool cm_host_isa(enum cm_isa *isa, struct cm_error *error)
{
    *isa = CM_PORTABLE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        *isa = __builtin_cpu_supports("avx512f") ? CM_AVX512 : CM_AVX2;
#endif
    const char *name = getenv("CLUSTERMARK_ISA");
    if (!name || !*name)
        return true;
    int asked = cm_find_name(name, cm_isa_names);
    if (asked < 0)
        return cm_unknown_name(error, "CLUSTERMARK_ISA", name, cm_isa_names);
    if (asked > (int)*isa)
        return cm_error_set(error, "CLUSTERMARK_ISA is %s, which this CPU lacks", name);
    *isa = (enum cm_isa)asked;
    return true;
}
