/* NCCL's log in the forms of its versions, and the map of more ranks than a test can start. */
#include "tests/unit/unit.h"

#include "src/cli/doctor.h"
#include "src/launch/nccl_route.h"

#include <stdio.h>
#include <unistd.h>

#define INFO "gpu07:4021:4088 [3] NCCL INFO "

static struct cm_nccl_route read_log(const char *const *lines)
{
    struct cm_nccl_route route = {0};
    for (; *lines; lines++)
        cm_nccl_route_read(&route, *lines);
    return route;
}

TEST(infiniband_with_a_plugin_that_is_not_used)
{
    struct cm_nccl_route route = read_log((const char *[]){
        INFO "NET/Plugin: Loaded net plugin Libfabric (v10)",
        INFO "NET/Plugin: Loaded collnet plugin SHARP (v10)",
        INFO "Successfully loaded external plugin libnccl-net.so",
        INFO "NET/OFI Selected provider is tcp, fabric is 10.0.0.0/8 (found 1 nics)",
        INFO "Failed to initialize NET plugin Libfabric",
        INFO "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_3:1/RoCE ; OOB ib0:10.1.0.7<0>",
        "[2026-01-05 10:00:00] " INFO "Using network IB",
        INFO "Channel 00/16 :    0   1   2   3",
        INFO "Channel 00/0 : 3[3] -> 2[2] via P2P/CUMEM/read",
        INFO "Channel 01/0 : 3[3] -> 11[3] [send] via NET/IB/1(2)/GDRDMA(PCI)/Shared",
        INFO "Channel 01/0 : 11[3] -> 3[3] [receive] via NET/IB/1",
        INFO "CollNet 00/0 : 3 [send] via COLLNET/SHARP/1/GDRDMA",
        NULL,
    });
    assert_string_equal(route.network, "IB");
    assert_string_equal(route.plugin, "Libfabric (v10)");
    assert_string_equal(route.library, "libnccl-net.so");
    assert_string_equal(route.ib_devices, "[0]mlx5_0:1/IB [1]mlx5_3:1/RoCE");
    assert_false(cm_nccl_uses_plugin(&route) || cm_nccl_uses_sockets(&route));
    assert_memory_equal(((int[]){route.p2p, route.shm, route.net, route.gpu_direct}),
                        ((int[]){1, 0, 2, 1}), 4 * sizeof(int));
}

TEST(sockets_for_want_of_a_library)
{
    struct cm_nccl_route route = read_log((const char *[]){
        INFO "NET/Plugin : No plugin found, using internal implementation",
        INFO "Failed to open libibverbs.so[.1]",
        INFO "NET/Socket : Using [0]eth0:10.0.0.7<0> [1]ib0:10.1.0.7<0>",
        INFO "Using network Socket",
        INFO "Channel 00 : 3[3] -> 2[2] via SHM/direct/direct",
        INFO "Channel 00/0 : 3[3] -> 4[0] [send] via NET/Socket/0",
        "Using network IB",
        NULL,
    });
    assert_true(cm_nccl_uses_sockets(&route));
    assert_string_equal(route.obstacle, "Failed to open libibverbs.so[.1]");
    assert_string_equal(route.socket_devices, "[0]eth0:10.0.0.7<0> [1]ib0:10.1.0.7<0>");
    assert_true(route.shm == 1 && route.net == 1 && route.gpu_direct == 0);
}

TEST(a_plugin_is_tcp_only_by_its_provider)
{
    const char *lines[] = {INFO "NET/OFI Selected Provider is efa (found 4 nics)",
                           INFO "Using network AWS Libfabric", NULL};
    struct cm_nccl_route route = read_log(lines);
    assert_true(cm_nccl_uses_plugin(&route) && !cm_nccl_uses_sockets(&route));
    assert_string_equal(route.provider, "efa");
    lines[0] = INFO "NET/OFI Selected Provider is tcp;ofi_rxm (found 1 nics)";
    route = read_log(lines);
    assert_true(cm_nccl_uses_sockets(&route));
}

/* Gives the number of lines. */
static int print_map(const struct cm_rows *rows, bool every_rank, char *text, size_t size)
{
    FILE *file = tmpfile();
    fflush(stdout);
    int saved = dup(STDOUT_FILENO), lines = 0;
    dup2(fileno(file), STDOUT_FILENO);
    cm_print_rank_map(rows, every_rank);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    rewind(file);
    for (char line[256]; fgets(line, sizeof line, file); lines++)
        assert_in_range(strlen(line), 1, 101);
    rewind(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
    return lines;
}

TEST(the_map_of_thousands_fits_a_screen_and_shows_the_odd_hosts)
{
    enum { HOSTS = 2048, GPUS = 8 };
    struct cm_rows rows = {&cm_rank_table};
    for (int rank = 0; rank < HOSTS * GPUS; rank++) {
        int host = rank % HOSTS, local = rank / HOSTS;
        struct cm_rank_row *row = cm_rows_add(&rows);
        *row = (struct cm_rank_row){rank, .local_rank = local, .device = "NVIDIA H100 80GB HBM3",
                                    .numa_node = local / 4, .gpu_numa_node = local / 4};
        snprintf(row->host, sizeof row->host, "gpu%04d", host);
        snprintf(row->cpus, sizeof row->cpus, "%s", local < 4 ? "0-55,112-167" : "56-111,168-223");
        if (local != 5 || (host != 0 && host != 77))
            snprintf(row->nic, sizeof row->nic, "mlx5_%d", local);
    }
    char text[8192];
    assert_int_equal(print_map(&rows, false, text, sizeof text), 2 * (GPUS + 3) + 1);
    assert_non_null(strstr(text, "  2046 hosts: gpu[0001-0076,0078-2047]\n"));
    assert_non_null(strstr(text, "  2 hosts: gpu[0000,0077]\n"));
    assert_int_equal(print_map(&rows, true, text, sizeof text), HOSTS * GPUS + 1);

    /* No two hosts alike. */
    for (int host = 0; host < HOSTS; host++)
        snprintf(((struct cm_rank_row *)cm_rows_at(&rows, host))->cpus, 16, "%d", host);
    assert_in_range(print_map(&rows, false, text, sizeof text), 1, 50);
    assert_non_null(strstr(text, "Placed otherwise are 2044 hosts"));
    cm_rows_free(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infiniband_with_a_plugin_that_is_not_used),
        cmocka_unit_test(sockets_for_want_of_a_library),
        cmocka_unit_test(a_plugin_is_tcp_only_by_its_provider),
        cmocka_unit_test(the_map_of_thousands_fits_a_screen_and_shows_the_odd_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
