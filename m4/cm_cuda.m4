# CM_CUDA
# Finds the CUDA toolkit and NCCL by compiling and linking, so that it works without a driver.
AC_DEFUN([CM_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
            [CUDA toolkit @<:@default: where nvcc is, if anywhere@:>@])], [], [with_cuda=auto])
AC_ARG_WITH([nccl], [AS_HELP_STRING([--with-nccl@<:@=DIR@:>@],
            [NCCL 2.18 or later @<:@default: if found@:>@])], [], [with_nccl=auto])
AC_ARG_WITH([cuda-arch], [AS_HELP_STRING([--with-cuda-arch=LIST],
            [GPU architectures @<:@default: 80,90a and, if nvcc has it, 100@:>@])])
AC_ARG_VAR([NVCC], [CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [flags for NVCC @<:@default: -O3 -lineinfo@:>@])
: ${NVCCFLAGS=-O3 -lineinfo}

have_cuda=no have_nccl=no cuda_summary=no nccl_summary=no
AS_IF([test "x$with_cuda" != xno], [_CM_CUDA_TOOLKIT])
AS_IF([test $have_cuda = yes], [
  _CM_CUDA_ARCHITECTURES
  AC_DEFINE([HAVE_CUDA], [1], [The CUDA back end is built.])
  AS_IF([test "x$with_nccl" != xno], [_CM_NCCL])
], [
  CUDA_CFLAGS= CUDA_LIBS= CUDA_LDFLAGS=
  AS_CASE([$with_cuda], [auto|no], [], [AC_MSG_ERROR([CUDA was asked for: $cuda_summary])])
])
AS_CASE([$have_nccl,$with_nccl],
  [yes,*], [AC_DEFINE([HAVE_NCCL], [1], [NCCL is linked.])],
  [no,auto|no,no], [NCCL_CFLAGS= NCCL_LIBS=],
  [AC_MSG_ERROR([NCCL was asked for, but CUDA or NCCL 2.18+ is missing; see config.log])])

AC_SUBST([CUDA_ROOT])
AC_SUBST([CUDA_CFLAGS])
AC_SUBST([CUDA_LDFLAGS])
AC_SUBST([CUDA_LIBS])
AC_SUBST([CUDA_GENCODE])
AC_SUBST([NCCL_CFLAGS])
AC_SUBST([NCCL_LIBS])
AM_CONDITIONAL([HAVE_CUDA], [test $have_cuda = yes])
AM_CONDITIONAL([HAVE_NCCL], [test $have_nccl = yes])
])

# _CM_LOCATE(VARIABLE, FILE, DIRECTORIES): the first of the directories that holds FILE, or nothing.
AC_DEFUN([_CM_LOCATE], [
$1=
for cm_directory in $3; do
  AS_IF([test -e "$cm_directory/$2"], [$1=$cm_directory; break])
done
])

# Libraries are found at run time through DT_RUNPATH, which LD_LIBRARY_PATH can override.
AC_DEFUN([_CM_CUDA_TOOLKIT], [
AS_CASE([$with_cuda],
  [auto|yes], [cm_path="$PATH:${CUDA_HOME:-/usr/local/cuda}/bin"],
  [cm_path=$with_cuda/bin])
AC_PATH_PROG([NVCC], [nvcc], [], [$cm_path])
AS_IF([test -z "$NVCC"], [cuda_summary="no (nvcc not found)"], [
  CUDA_ROOT=`"$NVCC" --dryrun -c -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p' | tail -n 1`
  test -d "$CUDA_ROOT" || CUDA_ROOT=`dirname "$NVCC"`/..
  CUDA_ROOT=`cd "$CUDA_ROOT" && pwd -P`
  # NVIDIA's HPC SDK keeps cuBLASLt in math_libs, beside the toolkit.
  cm_roots="$CUDA_ROOT `echo "$CUDA_ROOT"/targets/*` $CUDA_ROOT/../../math_libs"
  cm_includes= cm_libraries=
  for cm_root in $cm_roots; do
    cm_includes="$cm_includes $cm_root/include"
    cm_libraries="$cm_libraries $cm_root/lib64 $cm_root/lib"
  done
  CUDA_CFLAGS= CUDA_LDFLAGS=-Wl,--enable-new-dtags
  for cm_file in cuda_runtime_api.h cublasLt.h; do
    _CM_LOCATE([cm_where], [$cm_file], [$cm_includes])
    AS_CASE(["$cm_where:$CUDA_CFLAGS "], [:*|/usr/include:*|*" $cm_where "*], [],
            [CUDA_CFLAGS="$CUDA_CFLAGS -isystem $cm_where"])
  done
  for cm_file in libcudart.so libcublasLt.so; do
    _CM_LOCATE([cm_where], [$cm_file], [$cm_libraries])
    AS_CASE(["$cm_where:$CUDA_LDFLAGS "], [:*|*"-L$cm_where "*], [],
            [CUDA_LDFLAGS="$CUDA_LDFLAGS -L$cm_where -Wl,-rpath,$cm_where"])
  done
  CUDA_LIBS="$CUDA_LDFLAGS -lcublasLt -lcudart -lstdc++"
  cm_release=`"$NVCC" --version | sed -n 's/.*release \([[0-9.]]*\).*/\1/p'`
  AC_MSG_CHECKING([for CUDA 12 or later, with cuBLASLt and NVTX])
  cuda_summary="no (CUDA $cm_release in $CUDA_ROOT is older than 12, or lacks cuBLASLt or NVTX)"
  AS_IF([test "${cm_release%%.*}" -ge 12 2>/dev/null],
    [CM_TRY_LINK([CUDA], [cublasLt.h], [cublasLtMatmul],
       [CM_TRY_LINK([CUDA], [nvtx3/nvToolsExt.h], [nvtxRangePop], [have_cuda=yes])])])
  AC_MSG_RESULT([$have_cuda])
])
])

# Machine code for each architecture, and its PTX: later GPUs compile that when they start.
AC_DEFUN([_CM_CUDA_ARCHITECTURES], [
echo '__global__ void probe(float *x) { *x = 1; }' >conftest.cu
cm_built= CUDA_GENCODE=
for cm_arch in `echo "${with_cuda_arch:-80,90a,100}" | sed 's/sm_//g; s/,/ /g'`; do
  AC_MSG_CHECKING([whether nvcc compiles for sm_$cm_arch])
  cm_gencode="-gencode arch=compute_$cm_arch,code=sm_$cm_arch"
  cm_gencode="$cm_gencode -gencode arch=compute_$cm_arch,code=compute_$cm_arch"
  AS_IF([test "`echo $cm_arch | tr -d a-z`" -ge 80 2>/dev/null &&
         "$NVCC" $NVCCFLAGS $cm_gencode -c conftest.cu >&AS_MESSAGE_LOG_FD 2>&1], [
    AC_MSG_RESULT([yes])
    CUDA_GENCODE="$CUDA_GENCODE $cm_gencode" cm_built="$cm_built sm_$cm_arch"
  ], [
    AC_MSG_RESULT([no])
    AS_IF([test -n "$with_cuda_arch" || test $cm_arch != 100],
      [AC_MSG_ERROR([cannot compile for sm_$cm_arch (the oldest supported is sm_80); see config.log.
If nvcc refuses the host compiler, name another: NVCCFLAGS='-O3 -ccbin g++-12'])])
  ])
done
rm -f conftest.cu conftest.o
cuda_summary="$cm_release in $CUDA_ROOT, for$cm_built"
])

AC_DEFUN([_CM_NCCL], [
AS_CASE([$with_nccl], [auto|yes], [cm_root=${NCCL_HOME:-${NCCL_ROOT:-$EBROOTNCCL}}],
        [cm_root=$with_nccl])
NCCL_CFLAGS= NCCL_LIBS=-lnccl
AS_IF([test -n "$cm_root"], [
  _CM_LOCATE([cm_where], [libnccl.so], ["$cm_root/lib64" "$cm_root/lib"])
  NCCL_CFLAGS="-isystem $cm_root/include"
  NCCL_LIBS="-L${cm_where:-$cm_root/lib} -Wl,-rpath,${cm_where:-$cm_root/lib} -lnccl"])
AC_MSG_CHECKING([for NCCL 2.18 or later])
PROBE_CFLAGS="$NCCL_CFLAGS $CUDA_CFLAGS" PROBE_LIBS="$NCCL_LIBS $CUDA_LIBS"
AS_IF([test "x$cm_root" = "x$with_nccl" && test -z "$cm_where"], [],
      [CM_TRY_LINK([PROBE], [nccl.h], [ncclCommSplit], [have_nccl=yes])])
AC_MSG_RESULT([$have_nccl])
AS_IF([test $have_nccl = no], [nccl_summary="no: multi-GPU workloads will be skipped"])
])
