#include "tests/unit/unit.h"

#include "src/support/hostlist.h"
#include "tests/unit/random.h"

#include <stdio.h>
#include <stdlib.h>

static void check_names(const char *list, const char *expected)
{
    struct cm_words hosts = {0};
    struct cm_error error = {0};
    char names[256] = "";
    assert_true(cm_hosts_parse(&hosts, list, &error));
    for (int i = 0; i < hosts.count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s ", hosts.items[i]);
    assert_string_equal(names, expected);
    cm_words_free(&hosts);
}

TEST(lists_expand_in_order)
{
    check_names("", "");
    check_names("login, n[9-11,007]", "login n9 n10 n11 n007 ");
    check_names("r[0-1]n[08-10]-ib", "r0n08-ib r0n09-ib r0n10-ib r1n08-ib r1n09-ib r1n10-ib ");
    check_names("a1\r\nb[2]\n", "a1 b2 ");
}

TEST(bad_lists_say_why)
{
    static const char *const cases[][2] = {
        {"n[1-2", "has no ']'"},
        {"n1]", "has no '['"},
        {"n[]", "brackets hold numbers"},
        {"n[1,]", "brackets hold numbers"},
        {"n[a-b]", "brackets hold numbers"},
        {"n[1-[2]]", "brackets hold numbers"},
        {"n[1-9999999999999999999]", "brackets hold numbers"},
        {"n[3-2]", "goes down"},
        {"n[0-1024]c[1-1024]", "more than 1048576 names"},
    };
    for (int i = 0; i < CM_LENGTH(cases); i++) {
        struct cm_words hosts = {0};
        struct cm_error error = {0};
        assert_false(cm_hosts_parse(&hosts, cases[i][0], &error));
        assert_non_null(strstr(error.text, cases[i][1]));
        cm_words_free(&hosts);
    }
}

TEST(names_are_shortened)
{
    struct cm_words hosts = {0};
    assert_true(cm_hosts_parse(&hosts, "n10,b,n8,n9,n9,a[098-100],n,n12", &(struct cm_error){0}));
    char *list = cm_hosts_format(&hosts);
    assert_string_equal(list, "a[098-100],b,n,n[8-10,12]");
    free(list);
    cm_words_free(&hosts);
}

static int occurrences(const struct cm_words *hosts, const char *name)
{
    int count = 0;
    for (int i = 0; i < hosts->count; i++)
        count += strcmp(hosts->items[i], name) == 0;
    return count;
}

TEST(any_names_come_back_once_from_their_list)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t random = seed;
        struct cm_words hosts = {0}, again = {0};
        for (int left = below(&random, 40); left > 0; left--) {
            const char *stem = ONE_OF(&random, "n", "n-", "r1n", "", "n1234567890123456");
            const char *end = ONE_OF(&random, "", "", "", "-ib");
            int width = below(&random, 4), number = below(&random, 2) * 90 + below(&random, 20);
            char *name = cm_format("%s%0*d%s", stem, width, number, end);
            cm_words_add(&hosts, "%s", below(&random, 20) ? name : "n");
            free(name);
        }
        char *list = cm_hosts_format(&hosts);
        assert_true(cm_hosts_parse(&again, list, &(struct cm_error){0}));
        for (int i = 0; i < hosts.count; i++)
            assert_int_equal(occurrences(&again, hosts.items[i]), 1);
        for (int i = 0; i < again.count; i++)
            assert_true(occurrences(&hosts, again.items[i]) > 0);
        free(list);
        cm_words_free(&hosts);
        cm_words_free(&again);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_in_order),
        cmocka_unit_test(bad_lists_say_why),
        cmocka_unit_test(names_are_shortened),
        cmocka_unit_test(any_names_come_back_once_from_their_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
