# CM_EMULATOR
# The emulated GPU of the tests needs the CUDA toolkit, and libzstd to unpack the PTX in a program.
AC_DEFUN([CM_EMULATOR], [
AC_ARG_WITH([cutlass], [AS_HELP_STRING([--with-cutlass=DIR],
            [CUTLASS's headers, to check the emulated GPU against])], [], [with_cutlass=no])
have_emulator=no emulator_summary="no (needs CUDA)" CUTLASS_INCLUDE=
AS_IF([test $have_cuda = yes], [
  CUDA_MAJOR=`"$NVCC" --version | sed -n 's/.*release \([[0-9]]*\).*/\1/p'`
  CM_LIBRARY([ZSTD], [libzstd], [zstd.h], [ZSTD_decompress], [-lzstd],
             [have_emulator=yes emulator_summary="yes, without the CUTLASS check"],
             [emulator_summary="no (needs libzstd; Debian: libzstd-dev)"])])
AS_IF([test $have_emulator = yes && test "x$with_cutlass" != xno], [
  _CM_LOCATE([CUTLASS_INCLUDE], [cutlass/gemm/device/gemm.h],
             ["$with_cutlass" "$with_cutlass/include" "$with_cutlass/cutlass_library/source/include"])
  AS_IF([test -z "$CUTLASS_INCLUDE"], [AC_MSG_ERROR([CUTLASS's headers are not in $with_cutlass])])
  CUTLASS_INCLUDE=`cd "$CUTLASS_INCLUDE" && pwd`
  emulator_summary=yes])
AC_SUBST([CUDA_MAJOR])
AC_SUBST([EMULATOR_LDFLAGS], ['-shared -Wl,--no-undefined'])
AC_SUBST([CUTLASS_INCLUDE])
AM_CONDITIONAL([HAVE_EMULATOR], [test $have_emulator = yes])
AM_CONDITIONAL([HAVE_CUTLASS], [test -n "$CUTLASS_INCLUDE"])
])
