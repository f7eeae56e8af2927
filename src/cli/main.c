#include "src/cli/options.h"

int main(int argc, char **argv)
{
    return cm_main(&cm_registry, argc, argv);
}
