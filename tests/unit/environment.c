#include "tests/unit/unit.h"

#include "collectives/comm/environment.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TEST(a_variable_is_set_replaced_and_removed_alone)
{
    setenv("CM_ALGORITHM", "kept", 1);
    const char *const values[] = {"ring", "tree", ""};
    for (int i = 0; i < 3; i++) {
        cm_put_environment("CM_ALGO", values[i]);
        assert_string_equal(getenv("CM_ALGO"), values[i]);
    }
    setenv("CM_LATER", "kept", 1);
    cm_put_environment("CM_ALGO", NULL);
    assert_null(getenv("CM_ALGO"));
    assert_string_equal(getenv("CM_ALGORITHM"), "kept");
    assert_string_equal(getenv("CM_LATER"), "kept");
}

TEST(what_another_thread_is_reading_does_not_change)
{
    cm_put_environment("CM_FIRST", "1");
    cm_put_environment("CM_SECOND", "2");
    char **seen = environ;
    size_t count = 0;
    while (seen[count])
        count++;
    size_t bytes = (count + 1) * sizeof *seen;
    void *copy = memcpy(test_malloc(bytes), (void *)seen, bytes);
    cm_put_environment("CM_FIRST", NULL);
    cm_put_environment("CM_SECOND", "3");
    cm_put_environment("CM_THIRD", "4");
    assert_memory_equal(seen, copy, bytes);
    assert_string_equal(seen[count - 1], "CM_SECOND=2");
    test_free(copy);
}

TEST(going_to_and_fro_takes_no_more_memory)
{
    cm_put_environment("CM_PROTO", "LL");
    char **first = environ;
    cm_put_environment("CM_PROTO", NULL);
    cm_put_environment("CM_PROTO", "LL");
    assert_ptr_equal(environ, first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_variable_is_set_replaced_and_removed_alone),
        cmocka_unit_test(what_another_thread_is_reading_does_not_change),
        cmocka_unit_test(going_to_and_fro_takes_no_more_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
