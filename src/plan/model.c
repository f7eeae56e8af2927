#include <clustermark/model.h>

#include <math.h>

bool cm_param_model(struct cm_case *c, struct cm_model *model)
{
    *model = (struct cm_model){cm_param(c, "layers"), 256, 512, 512, 8, 4, 64, .norm_epsilon = 1e-5,
                               .rope_theta = 10000};
    return true;
}

double cm_model_frequency(const struct cm_model *model, int64_t i)
{
    return pow(model->rope_theta, -2.0 * i / model->head_dim);
}
