AC_PREREQ([2.69])
AC_INIT([clustermark], [0.1.0])
AC_CONFIG_SRCDIR([m4/cm_cuda.m4])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

# On a Cray, cc is the MPI wrapper and brings the BLAS.
AS_IF([test -z "$CC" && test -n "$CRAYPE_VERSION"], [CC=cc])
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config's macros (pkg.m4) are missing])])
PKG_PROG_PKG_CONFIG

AC_OPENMP
AS_IF([test "x$ac_cv_prog_c_openmp" = xunsupported],
      [AC_MSG_ERROR([$CC does not have OpenMP (Debian, for clang: libomp-dev)])])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([exp2], [m])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers"
# clang warns of each `omp simd` loop that it does not vectorise, which depends on the CFLAGS.
AC_CHECK_DECL([__clang__], [WARNING_CFLAGS="$WARNING_CFLAGS -Wno-pass-failed"])
WARNING_NVCCFLAGS="-Xcompiler -Wall,-Wextra"
AS_IF([test "x$enable_werror" = xyes], [
  WARNING_CFLAGS="$WARNING_CFLAGS -Werror"
  WARNING_NVCCFLAGS="$WARNING_NVCCFLAGS,-Werror -Werror all-warnings"])
AC_SUBST([WARNING_CFLAGS])
AC_SUBST([WARNING_NVCCFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "x$enable_sanitizers" = xyes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"])
AC_SUBST([SANITIZER_CFLAGS])

CM_MPI
CM_HDF5
CM_CBLAS
CM_LIBRARY([YAML], [yaml-0.1], [yaml.h], [yaml_parser_initialize], [-lyaml], [],
           [AC_MSG_ERROR([libyaml is missing (Debian: libyaml-dev)])])
CM_LIBRARY([JANSSON], [jansson], [jansson.h], [json_object_update_missing], [-ljansson], [],
           [AC_MSG_ERROR([Jansson is missing (Debian: libjansson-dev)])])

AC_ARG_WITH([hwloc], [AS_HELP_STRING([--with-hwloc], [bind ranks near their GPUs @<:@default: if found@:>@])])
have_hwloc=no
AS_IF([test "x$with_hwloc" != xno],
      [CM_LIBRARY([HWLOC], [hwloc], [hwloc.h], [hwloc_topology_allow], [-lhwloc], [have_hwloc=yes])],
      [HWLOC_CFLAGS= HWLOC_LIBS=])
AS_IF([test $have_hwloc = yes], [AC_DEFINE([HAVE_HWLOC], [1], [hwloc 2.1 or later is there.])],
      [test -n "$with_hwloc" && test "x$with_hwloc" != xno],
      [AC_MSG_ERROR([hwloc 2.1 or later was asked for and is missing (Debian: libhwloc-dev); name
another one with HWLOC_CFLAGS and HWLOC_LIBS])])

CM_CUDA
CM_CUDNN
CM_EMULATOR
CM_ICONV

AC_ARG_WITH([cmocka], [AS_HELP_STRING([--with-cmocka], [unit tests @<:@default: if found@:>@])])
have_cmocka=no
AS_IF([test "x$with_cmocka" != xno],
      [CM_LIBRARY([CMOCKA], [cmocka], [], [_cmocka_run_group_tests], [-lcmocka], [have_cmocka=yes])])
AS_IF([test "x$with_cmocka$have_cmocka" = xyesno],
      [AC_MSG_ERROR([cmocka was asked for and is missing (Debian: libcmocka-dev)])])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

CM_PYTHON

AM_CONDITIONAL([X86_64], [test "x$host_cpu" = xx86_64])
cm_build=`echo "$host_cpu; $CC $CFLAGS; CUDA $cuda_summary" | tr -d '"\\\\'`
AC_DEFINE_UNQUOTED([CM_BUILD], ["$cm_build"], [How the program was built, for the results file.])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
CM_SUMMARY
