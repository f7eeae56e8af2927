/* CUTLASS's tensor-core GEMMs against the host. A mistake about a fragment's layout, made in both
 * the interpreter and a kernel of ours, cancels out; here it does not. */
#include "check.cuh"

#include <cutlass/gemm/device/gemm.h>

#include <vector>

using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <typename Element, typename LayoutA, typename LayoutB>
using Gemm = cutlass::gemm::device::Gemm<
    Element, LayoutA, Element, LayoutB, float, RowMajor, float, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, GemmShape<64, 64, 32>, GemmShape<32, 32, 32>, GemmShape<16, 8, 16>,
    cutlass::epilogue::thread::LinearCombination<float, 4, float, float>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3>;

/* None is a multiple of the tile, so the copies at the edges fill with zeros. */
constexpr int m = 88, n = 72, k = 168;

/* Small whole numbers: every product and sum is exact. */
template <typename Element> static std::vector<Element> matrix(int count, unsigned state)
{
    std::vector<Element> values(count);
    for (Element &value : values) {
        state = state * 1664525 + 1013904223;
        value = Element(float(state >> 28) - 8);
    }
    return values;
}

template <typename Element, typename LayoutA, typename LayoutB> static void multiply(bool)
{
    std::vector<Element> a = matrix<Element>(m * k, 1), b = matrix<Element>(k * n, 2);
    std::vector<float> c = matrix<float>(m * n, 3), d(m * n);
    LayoutA in_a = LayoutA::packed({m, k});
    LayoutB in_b = LayoutB::packed({k, n});
    float *result = device_array<float>(m * n);

    Gemm<Element, LayoutA, LayoutB> gemm;
    cutlass::Status status = gemm({{m, n, k},
                                   {to_device(a.data(), a.size()), in_a},
                                   {to_device(b.data(), b.size()), in_b},
                                   {to_device(c.data(), c.size()), n},
                                   {result, n},
                                   {2, -1}});
    EXPECT(status == cutlass::Status::kSuccess);
    to_host(d.data(), result, d.size());

    for (int row = 0; row < m; row++) {
        for (int column = 0; column < n; column++) {
            float sum = 0;
            for (int inner = 0; inner < k; inner++)
                sum += float(a[in_a({row, inner})]) * float(b[in_b({inner, column})]);
            EXPECT(d[row * n + column] == 2 * sum - c[row * n + column]);
        }
    }
}

/* Each case loads one operand with plain ldmatrix and the other with .trans, in opposite roles. */
int main(int argc, char **argv)
{
    const test_case cases[] = {{"f16", multiply<cutlass::half_t, RowMajor, RowMajor>},
                               {"bf16", multiply<cutlass::bfloat16_t, ColumnMajor, ColumnMajor>}};
    return run_case(cases, argc, argv);
}
