/* MPI's types and operators, and our own for those of NCCL that it lacks. */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

MPI_Datatype cm_mpi_type(enum cm_dtype dtype)
{
    switch (dtype) {
    case CM_FP64:
        return MPI_DOUBLE;
    case CM_FP32:
    case CM_TF32:
        return MPI_FLOAT;
    case CM_FP16:
    case CM_BF16:
        return MPI_UINT16_T;
    case CM_INT8:
        return MPI_INT8_T;
    case CM_INT32:
        return MPI_INT32_T;
    case CM_UINT32:
        return MPI_UINT32_T;
    case CM_INT64:
        return MPI_INT64_T;
    case CM_UINT64:
        return MPI_UINT64_T;
    default:
        return MPI_UINT8_T;
    }
}

static bool is_narrow_real(enum cm_dtype dtype)
{
    return !cm_dtype_is_integer(dtype) && cm_dtype_size(dtype) < 4;
}

bool cm_mpi_is_native(const struct cm_call *call)
{
    return !cm_collective_reduces(call->collective) ||
           (call->op <= CM_MIN && !is_narrow_real(call->dtype));
}

/* Inlined with a constant type and operator, so that each loop has no branch on them. */
static inline __attribute__((always_inline)) void combine(enum cm_dtype dtype, enum cm_op op,
                                                          const void *in, void *out, int count)
{
    for (int i = 0; i < count; i++) {
        double x = cm_load(dtype, in, i), y = cm_load(dtype, out, i);
        cm_store(dtype, out, i,
                 op == CM_SUM                ? x + y
                 : op == CM_PROD             ? x * y
                 : (x > y) == (op == CM_MAX) ? x
                                             : y);
    }
}

/* MPI tells an operator's function nothing that would set one narrow type apart from another. */
#define DEFINE_OPERATOR(dtype, op)                                                                 \
    static void combine_##dtype##_##op(void *in, void *out, int *count, MPI_Datatype *type)        \
    {                                                                                              \
        (void)type;                                                                                \
        combine(dtype, op, in, out, *count);                                                       \
    }
#define LIST_OPERATOR(dtype, op) [dtype][op] = combine_##dtype##_##op,
#define EACH_OPERATOR(X, dtype) X(dtype, CM_SUM) X(dtype, CM_PROD) X(dtype, CM_MAX) X(dtype, CM_MIN)
#define NARROW_OPERATORS(X)                                                                        \
    EACH_OPERATOR(X, CM_FP16)                                                                      \
    EACH_OPERATOR(X, CM_BF16) EACH_OPERATOR(X, CM_FP8_E4M3) EACH_OPERATOR(X, CM_FP8_E5M2)

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
NARROW_OPERATORS(DEFINE_OPERATOR)

MPI_Op cm_mpi_op(struct cm_mpi *comm, enum cm_dtype dtype, enum cm_op op)
{
    static MPI_User_function *const functions[CM_ELEMENT_COUNT][CM_MIN + 1] = {
        NARROW_OPERATORS(LIST_OPERATOR)};
    op = op > CM_MIN ? CM_SUM : op;
    if (!is_narrow_real(dtype))
        return op == CM_SUM ? MPI_SUM : op == CM_PROD ? MPI_PROD : op == CM_MAX ? MPI_MAX : MPI_MIN;
    if (comm->narrow_ops[dtype][op] == MPI_OP_NULL)
        MPI_Op_create(functions[dtype][op], true, &comm->narrow_ops[dtype][op]);
    return comm->narrow_ops[dtype][op];
}

/* Not every MPI's own sum is vectorised. */
void cm_mpi_combine(struct cm_mpi *comm, enum cm_dtype dtype, enum cm_op op, const void *terms,
                    void *sums, int count)
{
    MPI_Op mpi_op = cm_mpi_op(comm, dtype, op);
    if (cm_mpi_type(dtype) == MPI_FLOAT && mpi_op == MPI_SUM) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((float *)sums)[i] += ((const float *)terms)[i];
    } else if (count) {
        MPI_Reduce_local(terms, sums, count, cm_mpi_type(dtype), mpi_op);
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-branch-clone): the branches differ in type. */
/* Sets each element of `to` to the one of `from`, followed by the operation. */
#define APPLY(type, operation)                                                                     \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++)((type *)to)[i] =                       \
        (type)(((const type *)from)[i] operation)

/* Integers are taken as unsigned, so that they wrap. */
void cm_mpi_multiply(void *to, const void *from, enum cm_dtype dtype, int64_t count, double factor)
{
    if (is_narrow_real(dtype)) {
        for (int64_t i = 0; i < count; i++)
            cm_store(dtype, to, i, cm_load(dtype, from, i) * factor);
    } else if (dtype == CM_FP64) {
        APPLY(double, *factor);
    } else if (!cm_dtype_is_integer(dtype)) {
        APPLY(float, *(float)factor);
    } else if (cm_dtype_size(dtype) == 1) {
        APPLY(uint8_t, *(unsigned)factor);
    } else if (cm_dtype_size(dtype) == 4) {
        APPLY(uint32_t, *(unsigned)factor);
    } else {
        APPLY(uint64_t, *(unsigned)factor);
    }
}

void cm_mpi_average(void *sums, enum cm_dtype dtype, int64_t count, int ranks)
{
    void *to = sums;
    const void *from = sums;
    if (!cm_dtype_is_integer(dtype)) {
        cm_mpi_multiply(to, from, dtype, count, cm_average_factor(dtype, ranks));
    } else if (dtype == CM_INT8) {
        APPLY(int8_t, / ranks);
    } else if (dtype == CM_UINT8) {
        APPLY(uint8_t, / ranks);
    } else if (dtype == CM_INT32) {
        APPLY(int32_t, / ranks);
    } else if (dtype == CM_UINT32) {
        APPLY(uint32_t, / (unsigned)ranks);
    } else if (dtype == CM_INT64) {
        APPLY(int64_t, / ranks);
    } else {
        APPLY(uint64_t, / (unsigned)ranks);
    }
}
/* NOLINTEND(bugprone-macro-parentheses,bugprone-branch-clone) */
