# CM_CUDNN
# The program loads cuDNN when it runs, so it needs only the headers, and where to look first.
AC_DEFUN([CM_CUDNN], [
AC_ARG_WITH([cudnn], [AS_HELP_STRING([--with-cudnn@<:@=DIR@:>@],
            [cuDNN 9, from 9.13.1 on @<:@default: if found@:>@])], [], [with_cudnn=auto])
have_cudnn=no cudnn_summary=no CUDNN_CFLAGS= CUDNN_LDFLAGS=
AS_IF([test $have_cuda = yes && test "x$with_cudnn" != xno], [_CM_CUDNN_HEADERS])
AS_CASE([$have_cudnn,$with_cudnn],
  [yes,*], [],
  [no,auto|no,no], [CUDNN_CFLAGS= CUDNN_LDFLAGS=],
  [AC_MSG_ERROR([cuDNN was asked for, but CUDA or cuDNN 9 (9.13.1+) is missing; see config.log])])
AC_SUBST([CUDNN_CFLAGS])
AC_SUBST([CUDNN_LDFLAGS])
AM_CONDITIONAL([HAVE_CUDNN], [test $have_cudnn = yes])
])

AC_DEFUN([_CM_CUDNN_HEADERS], [
AS_CASE([$with_cudnn], [auto|yes], [cm_root=${CUDNN_HOME:-${CUDNN_ROOT:-$EBROOTCUDNN}}],
        [cm_root=$with_cudnn])
cm_headers=
AS_IF([test -d "$cm_root"], [
  cm_root=`cd "$cm_root" && pwd`
  _CM_LOCATE([cm_headers], [cudnn_graph.h], ["$cm_root/include"])
  _CM_LOCATE([cm_where], [libcudnn_graph.so.9], ["$cm_root/lib64" "$cm_root/lib"])
  AS_CASE([$cm_headers], [""|/usr/include], [], [CUDNN_CFLAGS="-isystem $cm_headers"])
  AS_IF([test -n "$cm_where"], [CUDNN_LDFLAGS="-Wl,-rpath,$cm_where"])])
AC_MSG_CHECKING([for cuDNN 9, from 9.13.1 on])
cm_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $CUDNN_CFLAGS $CUDA_CFLAGS"
AS_IF([test "x$cm_root" = "x$with_cudnn" && test -z "$cm_headers"], [],
  [AC_COMPILE_IFELSE([AC_LANG_PROGRAM([@%:@include <cudnn.h>],
     [_Static_assert(CUDNN_MAJOR == 9 && CUDNN_VERSION >= 91301, "another version");])],
     [have_cudnn=yes])])
CPPFLAGS=$cm_saved_CPPFLAGS
AC_MSG_RESULT([$have_cudnn])
AS_IF([test $have_cudnn = no], [cudnn_summary="no: attention impl=cudnn will be skipped"])
])
