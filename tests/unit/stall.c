#include "tests/unit/unit.h"

#include "src/cluster/stall.h"

#include <stdlib.h>
#include <string.h>

enum { RANKS = 6 };
static const char hosts[RANKS][CM_HOST_BYTES] = {"n1", "n1", "n2", "n2", "n3", "n3"};

/*
 * A letter for each rank: Working, Communicating or Agreeing, in capitals if it is past its limit
 * and in small letters if it has just moved; '-' for one that is silent. `ranks` is NULL if no rank
 * may be blamed, and `phrase` too if the job has not hung.
 */
static void check(const char *letters, const char *ranks, const char *named, const char *phrase)
{
    static const char kinds[] = "WCAwca";
    struct cm_answer answers[RANKS] = {0};
    for (int rank = 0; rank < RANKS; rank++) {
        const char *found = strchr(kinds, letters[rank]);
        int kind = found ? (int)(found - kinds) : 0;
        answers[rank] = (struct cm_answer){found, kind < 3 ? 11 : 1, 10, {.state = kind % 3}};
    }
    struct cm_stall stall = {0};
    assert_int_equal(cm_find_stall(answers, hosts, RANKS, &stall), phrase != NULL);
    assert_string_equal(stall.ranks ? stall.ranks : "", ranks ? ranks : "");
    assert_string_equal(stall.hosts ? stall.hosts : "", named ? named : "");
    assert_true(!phrase || strstr(stall.text, phrase));
    free(stall.text);
    free(stall.ranks);
    free(stall.hosts);
}

TEST(those_who_wait_are_not_blamed)
{
    check("CC-AWC", "2", "n2", "does not answer");
    check("-AAA-A", "0,4", "n[1,3]", "do not answer");
    check("CCCWCA", "3", "n2", "work of its own");
    check("AAAAAC", "5", "n3", "has not finished a communication");
}

TEST(ranks_that_look_alike_are_listed_and_not_blamed)
{
    check("CCCCCC", NULL, NULL, "ranks 0-5 on n[1-3] all wait");
    check("AACCAA", NULL, NULL, "ranks 2-3 on n2 all wait");
    check("AAAAAA", NULL, NULL, "cannot be told");
}

TEST(a_node_that_hears_no_other_names_itself)
{
    check("--CC--", "2-3", "n2", "no other node");
    check("CC--CC", "2-3", "n2", "do not answer");
    check("C-----", "1-5", "n[1-3]", "do not answer");
}

TEST(waiting_for_ranks_that_move_is_no_hang)
{
    check("AAAAcc", NULL, NULL, NULL);
    check("AAAAAw", NULL, NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(those_who_wait_are_not_blamed),
        cmocka_unit_test(ranks_that_look_alike_are_listed_and_not_blamed),
        cmocka_unit_test(a_node_that_hears_no_other_names_itself),
        cmocka_unit_test(waiting_for_ranks_that_move_is_no_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
