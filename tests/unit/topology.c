#include "tests/unit/unit.h"

#include "src/division/topology.h"
#include "src/support/text.h"
#include "tests/unit/random.h"

#include <stdio.h>
#include <stdlib.h>

static char *read_self(const char *path, struct cm_error *error)
{
    if (strcmp(path, "etc/self") == 0)
        return cm_format("include self");
    cm_error_set(error, "cannot read %s", path);
    return NULL;
}

static struct cm_topology *parse(const char *text)
{
    struct cm_error error = {0};
    char *tidy = cm_format("%s", text);
    cm_tidy_text(tidy);
    struct cm_topology *topology = cm_topology_parse("etc/t.conf", tidy, read_self, &error);
    free(tidy);
    assert_string_equal(error.text, "");
    return topology;
}

/* Takes over the paths. */
static int hops_of_paths(char *a, char *b)
{
    assert_true(a && b);
    struct cm_route from = cm_path_route(a), to = cm_path_route(b);
    free(a);
    free(b);
    return cm_route_hops(&from, &to);
}

static int hops(const struct cm_topology *topology, const char *a, const char *b)
{
    return hops_of_paths(cm_topology_path(topology, a), cm_topology_path(topology, b));
}

static void check_switches(char *path, const char *expected)
{
    char *switches = cm_path_switches(path);
    assert_string_equal(switches, expected);
    free(switches);
    free(path);
}

TEST(a_fat_tree_and_an_island)
{
    struct cm_topology *topology =
        parse("SwitchName=l.1 Nodes=n[1-2]\nSwitchName=l.2 Nodes=n[2-3]\n"
              "SwitchName=a Switches=l.[1-2]\n"
              "SwitchName=b Switches=l.[1-2]\nSwitchName=c Nodes=far");
    assert_int_equal(hops(topology, "n1", "n2"), 1);
    assert_int_equal(hops(topology, "n1", "n3"), 3);
    assert_int_equal(hops(topology, "n1", "far"), CM_UNKNOWN_HOPS);
    assert_null(cm_topology_path(topology, "n4"));
    check_switches(cm_topology_path(topology, "n3"), "a.l.2");
    cm_topology_free(topology);
}

TEST(blocks_join_by_their_sizes)
{
    struct cm_topology *topology = parse("BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-4]\n"
                                         "BlockName=empty\nBlockName=b4 Nodes=n[7-8]\n"
                                         "BlockName=b5 Nodes=n9\nBlockSizes=2,4,8\n");
    assert_int_equal(hops(topology, "n1", "n2"), 1);
    assert_int_equal(hops(topology, "n1", "n4"), 3);
    assert_int_equal(hops(topology, "n4", "n7"), 5);
    assert_int_equal(hops(topology, "n8", "n9"), 7);
    check_switches(cm_topology_path(topology, "n7"), "b4");
    cm_topology_free(topology);
}

TEST(addresses_give_paths)
{
    static const struct {
        const char *a, *b, *pattern;
        int hops;
    } cases[] = {
        {"s4.s0.n1", "s4.s0.n2", "switch.switch.node", 1},
        {"s4.s0.n1", "s4.s1.n2", NULL, 3},
        {"s9..s0.n1", "s9.s5.s1.n2", "switch.switch.switch.node", 4},
        {"sw.2.1.sw.1.1.n1", "sw.2.1.sw.1.2.n2", "switch.switch.node", 3},
        {"top.sw.1.n1", "top.sw.2.n2", "switch.switch.node", CM_UNKNOWN_HOPS},
        {"b1.n1", "b2.n2", "block.node", 3},
        {"n1", "n2", "node", CM_UNKNOWN_HOPS},
        {NULL, NULL, NULL, CM_UNKNOWN_HOPS},
    };
    for (int i = 0; i < CM_LENGTH(cases); i++)
        assert_int_equal(hops_of_paths(cm_address_path(cases[i].a, cases[i].pattern, "n1"),
                                       cm_address_path(cases[i].b, cases[i].pattern, "")),
                         cases[i].hops);
    check_switches(cm_address_path("sw.2.1.sw.1.1.n1", "switch.switch.node", "n1"),
                   "sw.2.1.sw.1.1");
}

TEST(a_nodes_domain_is_not_taken_for_switches)
{
    const char *pattern = "switch.switch.node";
    assert_int_equal(hops_of_paths(cm_address_path("top.s0.a.site.org", pattern, "a.site.org"),
                                   cm_address_path("top.s0.b.site.org", pattern, "b.site.org")),
                     1);
    check_switches(cm_address_path("top.s0.a.site", pattern, "a.site"), "top.s0");
}

TEST(bad_files_say_where_and_why)
{
    static const char *const cases[][2] = {
        {"\nSwitchNam=s Nodes=a", "etc/t.conf:2: unknown key 'SwitchNam'"},
        {"SwitchName=s \\\n Nodes=a\nNodes=b", ":3: SwitchName= or BlockName= is missing"},
        {"SwitchName=s Nodes=a, b", "'b' is not of the form Key=value"},
        {"SwitchName= Nodes=a", "has an '=' in it"},
        {"SwitchName=s", "neither Nodes= nor Switches="},
        {"SwitchName=s Nodes=a Nodes=b", "Nodes is given twice"},
        {"SwitchName=s Nodes=\"a", "a quote is not closed"},
        {"SwitchName=s[1-2] Nodes=a", "is not one name"},
        {"SwitchName=s Nodes=a\nSwitchName=s Nodes=b", ":2: s is defined twice"},
        {"SwitchName=s Switches=t", "switch s lists t, which no SwitchName= defines"},
        {"SwitchName=s Switches=t\nSwitchName=t Switches=s", "form a loop"},
        {"SwitchName=s Nodes=a\nBlockName=b Nodes=c", "switches or blocks, not both"},
        {"BlockSizes=4,6", "must be a multiple of the one before"},
        {"BlockSizes=0", "must be a multiple of the one before"},
        {"Include other", ":1: cannot read etc/other"},
        {"Include self", "etc/self:1: the includes form a loop"},
    };
    for (int i = 0; i < CM_LENGTH(cases); i++) {
        struct cm_error error = {0};
        assert_null(cm_topology_parse("etc/t.conf", cases[i][0], read_self, &error));
        if (!strstr(error.text, cases[i][1]))
            fail_msg("%s", error.text);
    }
}

enum { MOST_SWITCHES = 14 };

/* Switch i has node i, and those switches whose parent it is. */
static void write_switch(FILE *out, uint64_t *random, const int *parents, int count, int i)
{
    const char *equals = ONE_OF(random, "=", "=", " = "), *quote = ONE_OF(random, "", "", "\"");
    fputs(ONE_OF(random, "", "", "\n", "# SwitchName=x\n", "\t"), out);
    fprintf(out, "%s%ss.%d", ONE_OF(random, "SwitchName", "switchname", "SWITCHNAME"), equals, i);
    fputs(ONE_OF(random, " ", "\t", "\xc2\xa0", " \\\n  ", " \\ # more\r\n", " LinkSpeed=100 "),
          out);
    fprintf(out, below(random, 2) ? "Nodes%s%sn%02d%s" : "nodes%s%sn[%02d]%s", equals, quote, i,
            quote);
    int children = 0;
    for (int child = 0; child < count; child++)
        if (parents[child] == i)
            fprintf(out, "%s%d", children++ ? "," : " Switches=s.[", child);
    fprintf(out, "%s%s", children ? "]" : "", ONE_OF(random, "\n", "\r\n", " # Nodes=y\n", "  \n"));
}

/* A parent's number is below its child's. */
static int switches_between(const int *parents, int a, int b)
{
    int count = 1;
    for (; a != b && a >= 0 && b >= 0; count++)
        *(a > b ? &a : &b) = parents[a > b ? a : b];
    return a == b ? count : CM_UNKNOWN_HOPS;
}

TEST(any_forest_in_any_spelling_gives_its_hops)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        uint64_t random = seed;
        int parents[MOST_SWITCHES], count = 1 + below(&random, MOST_SWITCHES);
        for (int i = 0; i < count; i++)
            parents[i] = i && below(&random, 10) ? below(&random, i) : -1;
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);
        fputs(ONE_OF(&random, "", "\xef\xbb\xbf"), out);
        for (int i = 0, first = below(&random, count); i < count; i++)
            write_switch(out, &random, parents, count, (first + i) % count);
        fclose(out);
        struct cm_topology *topology = parse(text);
        for (int i = 0; i < count * count; i++) {
            char a[16], b[16];
            snprintf(a, sizeof a, "n%02d", i / count);
            snprintf(b, sizeof b, "n%02d", i % count);
            assert_int_equal(hops(topology, a, b), switches_between(parents, i / count, i % count));
        }
        cm_topology_free(topology);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fat_tree_and_an_island),
        cmocka_unit_test(blocks_join_by_their_sizes),
        cmocka_unit_test(addresses_give_paths),
        cmocka_unit_test(a_nodes_domain_is_not_taken_for_switches),
        cmocka_unit_test(bad_files_say_where_and_why),
        cmocka_unit_test(any_forest_in_any_spelling_gives_its_hops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
