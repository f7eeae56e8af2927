/* Reaching the builds of a kernel that is written with simd.h. */
#ifndef CM_ISA_H
#define CM_ISA_H

/* Declares the builds of `name`, given its function type. */
#define CM_ISA_DECLARE(type, name) type name##_portable, name##_avx2, name##_avx512

/* The build of `name` for an enum cm_isa. */
#ifdef __x86_64__
#define CM_ISA_SELECT(name, isa)                                                                   \
    ((isa) == CM_AVX512 ? name##_avx512 : (isa) == CM_AVX2 ? name##_avx2 : name##_portable)
#else
#define CM_ISA_SELECT(name, isa) ((void)(isa), name##_portable)
#endif

#endif
