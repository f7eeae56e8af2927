#include "tests/unit/unit.h"

#include "src/plan/models.h"

static const struct cm_model *preset(const char *name)
{
    return cm_named_model(cm_name_model(name, &(struct cm_error){0}));
}

TEST(plain_frequencies_fall_evenly_from_one)
{
    assert_near(cm_model_frequency(preset("tiny"), 0), 1, 0);
    assert_near(cm_model_frequency(preset("tiny"), 8), 0.1, 1e-15);
    assert_near(cm_model_frequency(preset("tiny"), 24), 0.001, 1e-17);
}

TEST(llama_3_1_slows_long_waves_and_blends_middling_ones)
{
    int kept = 0, blended = 0, slowed = 0;
    for (int i = 0; i < 64; i++) {
        double plain = pow(500000, -i / 64.0), wavelength = 2 * M_PI / plain;
        double share = cm_model_frequency(preset("llama3.1-8b"), i) / plain;
        if (wavelength < 2048) {
            assert_near(share, 1, 1e-14);
            kept++;
        } else if (wavelength > 8192) {
            assert_near(share, 0.125, 1e-14);
            slowed++;
        } else {
            assert_near(share, 0.125 + 0.875 * (8192 / wavelength - 1) / 3, 1e-14);
            blended++;
        }
    }
    assert_true(kept && blended && slowed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_frequencies_fall_evenly_from_one),
        cmocka_unit_test(llama_3_1_slows_long_waves_and_blends_middling_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
