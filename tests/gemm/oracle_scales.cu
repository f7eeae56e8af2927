/* Compares the layout of block scales with the one that CUTLASS gives Blackwell's kernels. */
#include "kernels/gemm/scales.h"
#include "tests/emulator/programs/check.cuh"

#include <cutlass/detail/sm100_blockscaled_layout.hpp>

template <int Block> static void compare(int rows, int k, bool broken)
{
    enum { BATCH = 2 };
    using config = cutlass::detail::Sm1xxBlockScaledConfig<Block>;
    auto layout = config::tile_atom_to_shape_SFA(cute::make_shape(rows, 1, k, int(BATCH)));
    int64_t bytes = cm_scale_bytes(rows, k / Block);
    EXPECT(cute::cosize(layout) == BATCH * bytes);
    for (int matrix = 0; matrix < BATCH; matrix++)
        for (int row = 0; row < rows; row++)
            for (int l = 0; l < k; l++)
                EXPECT(layout(row, l, matrix) ==
                       matrix * bytes + cm_scale_index(row, l / Block, k / Block + 4 * broken));
}

static void layouts(bool broken)
{
    for (int rows : {1, 128, 300})
        for (int k : {32, 128, 416}) {
            compare<16>(rows, k, broken);
            compare<32>(rows, k, broken);
        }
}

int main(int argc, char **argv)
{
    static const test_case cases[] = {{"layouts", layouts}};
    return run_case(cases, argc, argv);
}
