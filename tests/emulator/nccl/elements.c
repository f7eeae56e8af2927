#include "elements.h"

#include "tests/emulator/cublaslt/narrow.h"

/* nccl.h has these from 2.24. */
enum { FP8_E4M3 = 10, FP8_E5M2 };

_Static_assert(ncclNumTypes <= FP8_E5M2 + 1, "every type has a row");

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [ncclInt8] = {"int8", 1},       [ncclUint8] = {"uint8", 1},
    [ncclInt32] = {"int32", 4},     [ncclUint32] = {"uint32", 4},
    [ncclInt64] = {"int64", 8},     [ncclUint64] = {"uint64", 8},
    [ncclFloat16] = {"float16", 2}, [ncclFloat32] = {"float32", 4},
    [ncclFloat64] = {"float64", 8}, [ncclBfloat16] = {"bfloat16", 2},
    [FP8_E4M3] = {"float8e4m3", 1}, [FP8_E5M2] = {"float8e5m2", 1},
};

size_t type_size(ncclDataType_t type)
{
    return (unsigned)type < ncclNumTypes ? types[type].size : 0;
}

const char *type_name(ncclDataType_t type)
{
    return types[type].name;
}

bool type_is_fp8(ncclDataType_t type)
{
    return (int)type >= FP8_E4M3;
}

const char *reduction_name(ncclRedOp_t reduction)
{
    static const char *const names[] = {
        [ncclSum] = "sum",     [ncclProd] = "product", [ncclMax] = "maximum",
        [ncclMin] = "minimum", [ncclAvg] = "average",  [ncclNumOps] = "premultiplied sum",
    };
    return names[reduction];
}

/* Signed types are extended, so that one wrapping arithmetic serves them all. */
static uint64_t load_integer(const void *array, size_t i, ncclDataType_t type)
{
    switch (type) {
    case ncclInt8:
        return ((const int8_t *)array)[i];
    case ncclUint8:
        return ((const uint8_t *)array)[i];
    case ncclInt32:
        return ((const int32_t *)array)[i];
    case ncclUint32:
        return ((const uint32_t *)array)[i];
    default:
        return ((const uint64_t *)array)[i];
    }
}

static void store_integer(void *array, size_t i, ncclDataType_t type, uint64_t value)
{
    if (types[type].size == 1)
        ((uint8_t *)array)[i] = value;
    else if (types[type].size == 4)
        ((uint32_t *)array)[i] = value;
    else
        ((uint64_t *)array)[i] = value;
}

static void reduce_integers(void *output, const void *const *inputs, int input_count, size_t count,
                            ncclDataType_t type, ncclRedOp_t reduction)
{
    bool is_signed = type == ncclInt8 || type == ncclInt32 || type == ncclInt64;
    for (size_t i = 0; i < count; i++) {
        uint64_t total = load_integer(inputs[0], i, type);
        for (int input = 1; input < input_count; input++) {
            uint64_t value = load_integer(inputs[input], i, type);
            bool greater = is_signed ? (int64_t)value > (int64_t)total : value > total;
            if (reduction == ncclSum || reduction == ncclAvg)
                total += value;
            else if (reduction == ncclProd)
                total *= value;
            else if (greater == (reduction == ncclMax))
                total = value;
        }
        store_integer(output, i, type, total);
        if (reduction == ncclAvg) {
            /* It is the wrapped sum that is divided. */
            total = load_integer(output, i, type);
            store_integer(output, i, type,
                          is_signed ? (uint64_t)((int64_t)total / input_count)
                                    : total / input_count);
        }
    }
}

static double float_of_fp8(uint8_t bits, int type)
{
    if (type == FP8_E5M2)
        return float_of_fp16(bits << 8);
    if ((bits & 0x7f) == 0x7f)
        return NAN;
    /* Moved into an fp16, whose exponent's bias is 8 greater. */
    return 256 * float_of_fp16((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

/* Saturates at the largest finite value. */
static uint8_t fp8_of_float(double value, int type)
{
    if (isnan(value))
        return 0x7f;
    int low = 0, high = type == FP8_E5M2 ? 0x7b : 0x7e;
    while (low < high) {
        int code = (low + high) / 2;
        double halfway = (float_of_fp8(code, type) + float_of_fp8(code + 1, type)) / 2;
        if (fabs(value) > halfway || (fabs(value) == halfway && code % 2))
            low = code + 1;
        else
            high = code;
    }
    return low | (signbit(value) ? 0x80 : 0);
}

static inline double load_real(const void *array, size_t i, ncclDataType_t type)
{
    switch (type) {
    case ncclFloat64:
        return ((const double *)array)[i];
    case ncclFloat32:
        return ((const float *)array)[i];
    case ncclFloat16:
        return float_of_fp16(((const uint16_t *)array)[i]);
    case ncclBfloat16:
        return float_of_bf16(((const uint16_t *)array)[i]);
    default:
        return float_of_fp8(((const uint8_t *)array)[i], type);
    }
}

static inline void store_real(void *array, size_t i, ncclDataType_t type, double value)
{
    if (type == ncclFloat64)
        ((double *)array)[i] = value;
    else if (type == ncclFloat32)
        ((float *)array)[i] = value;
    else if (type == ncclFloat16)
        ((uint16_t *)array)[i] = fp16_of_float(value);
    else if (type == ncclBfloat16)
        ((uint16_t *)array)[i] = bf16_of_float(value);
    else
        ((uint8_t *)array)[i] = fp8_of_float(value, type);
}

static inline double round_real(double value, ncclDataType_t type)
{
    switch (type) {
    case ncclFloat64:
        return value;
    case ncclFloat32:
        return (float)value;
    case ncclFloat16:
        return float_of_fp16(fp16_of_float(value));
    case ncclBfloat16:
        return float_of_bf16(bf16_of_float(value));
    default:
        return float_of_fp8(fp8_of_float(value, type), type);
    }
}

static double combine_reals(double x, double y, ncclRedOp_t reduction)
{
    switch (reduction) {
    case ncclProd:
        return x * y;
    case ncclMax:
        return fmax(x, y);
    case ncclMin:
        return fmin(x, y);
    default:
        return x + y;
    }
}

static void reduce_reals(void *output, const void *const *inputs, int input_count, size_t count,
                         ncclDataType_t type, ncclRedOp_t reduction)
{
    /* NCCL averages by scaling each input, with a factor of the same type. */
    double share = round_real(1.0 / input_count, type);
    for (size_t i = 0; i < count; i++) {
        double total = 0;
        for (int input = 0; input < input_count; input++) {
            double value = load_real(inputs[input], i, type);
            if (reduction == ncclAvg)
                value = round_real(value * share, type);
            total = input ? round_real(combine_reals(total, value, reduction), type) : value;
        }
        store_real(output, i, type, total);
    }
}

void multiply_elements(void *elements, size_t count, ncclDataType_t type, const void *scalar)
{
    for (size_t i = 0; i < count; i++) {
        char *element = (char *)elements + i * type_size(type);
        reduce_elements(element, (const void *[]){element, scalar}, 2, 1, type, ncclProd);
    }
}

void reduce_elements(void *output, const void *const *inputs, int input_count, size_t count,
                     ncclDataType_t type, ncclRedOp_t reduction)
{
    if (type < ncclFloat16)
        reduce_integers(output, inputs, input_count, count, type, reduction);
    else
        reduce_reals(output, inputs, input_count, count, type, reduction);
}
