# CM_DESCRIBE(VARIABLE, FLAGS, HEADER, STRINGS)
# Sets VARIABLE to what the preprocessor makes of STRINGS after HEADER, and to where HEADER is.
# STRINGS may use TEXT(macro) and DOTTED(major, minor, patch). Nothing is run.
AC_DEFUN([CM_DESCRIBE], [
cat >conftest.c <<'CM_END'
@%:@include <$3>
@%:@define QUOTED(x) @%:@x
@%:@define TEXT(x) QUOTED(x)
@%:@define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)
cm_description
$4
CM_END
$CC -E $2 $CPPFLAGS conftest.c >conftest.i 2>&AS_MESSAGE_LOG_FD
$1=`sed '1,/^cm_description/d; /^@%:@/d' conftest.i | tr -d '\n' | sed 's/" *"//g; s/"//g'`
cm_where=`sed -n 's|^@%:@ [[0-9]]* "\(.*\)/$3".*|\1|p' conftest.i | sed 1q`
test -z "$cm_where" || cm_where=`cd "$cm_where" && pwd`
$1=`echo $$1`${cm_where:+" ($cm_where)"}
rm -f conftest.c conftest.i
])

# The libraries that build on MPICH define its version too, so they come first.
AC_DEFUN([_CM_DESCRIBE_MPI], [
CM_DESCRIBE([mpi_summary], [$MPI_CFLAGS], [mpi.h], [[
#if defined OPEN_MPI
"Open MPI " DOTTED(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION)
#elif defined CRAY_MPICH_VERSION
"Cray MPICH " TEXT(CRAY_MPICH_VERSION)
#elif defined I_MPI_VERSION
"Intel MPI " I_MPI_VERSION
#elif defined MVAPICH_VERSION
"MVAPICH " MVAPICH_VERSION
#elif defined MVAPICH2_VERSION
"MVAPICH2 " MVAPICH2_VERSION
#elif defined MPICH_VERSION
"MPICH " MPICH_VERSION
#else
"of standard " TEXT(MPI_VERSION) "." TEXT(MPI_SUBVERSION)
#endif]])
])

AC_DEFUN([_CM_DESCRIBE_LIBRARIES], [
CM_DESCRIBE([cblas_summary], [$CBLAS_CFLAGS], [cblas.h], [[
#ifdef OPENBLAS_VERSION
OPENBLAS_VERSION
#endif]])
AS_CASE([$cblas_summary], [OpenBLAS*], [],
        [cblas_summary="${CBLAS_MODULE:-${CBLAS_LIBS:-in the compiler}}$cblas_summary"])
CM_DESCRIBE([yaml_summary], [$YAML_CFLAGS], [yaml.h], [])
yaml_summary=${YAML_VERSION:-yes}$yaml_summary
CM_DESCRIBE([jansson_summary], [$JANSSON_CFLAGS], [jansson.h], [JANSSON_VERSION])
hwloc_summary="no: ranks will not bind themselves near their GPUs"
AS_IF([test $have_hwloc = yes],
      [CM_DESCRIBE([hwloc_summary], [$HWLOC_CFLAGS], [hwloc.h], [HWLOC_VERSION])])
cmocka_summary="no: the unit tests will be left out"
AS_IF([test $have_cmocka = yes], [cmocka_summary=${CMOCKA_VERSION:-yes}])
])

AC_DEFUN([_CM_DESCRIBE_NVIDIA], [
cublaslt_summary=no
AS_IF([test $have_cuda = yes],
      [CM_DESCRIBE([cublaslt_summary], [$CUDA_CFLAGS], [cublasLt.h],
                   [DOTTED(CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH)])])
AS_IF([test $have_nccl = yes],
      [CM_DESCRIBE([nccl_summary], [$NCCL_CFLAGS $CUDA_CFLAGS], [nccl.h],
                   [DOTTED(NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH)])])
AS_IF([test $have_cudnn = yes],
      [CM_DESCRIBE([cudnn_summary], [$CUDNN_CFLAGS $CUDA_CFLAGS], [cudnn.h],
                   [DOTTED(CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL)])])
])

# CM_SUMMARY
# What configure found. quickstart shows it from its first line on.
AC_DEFUN([CM_SUMMARY], [
_CM_DESCRIBE_MPI
_CM_DESCRIBE_LIBRARIES
_CM_DESCRIBE_NVIDIA
cm_compiler=`$CC --version 2>/dev/null | sed -n 's/ (http.*//; /./{p;q;}'`
cm_flags=$CFLAGS${SANITIZER_CFLAGS:+, with ASan and UBSan}
AS_IF([test "x$enable_werror" = xyes], [cm_flags="$cm_flags, with warnings as errors"])
AC_MSG_NOTICE([clustermark $PACKAGE_VERSION for $host_cpu, to be installed in $prefix
  compiler  $cm_compiler
            $CC $cm_flags
  MPI       $mpi_summary
  launcher  $MPIEXEC
  HDF5      $hdf5_summary
  CBLAS     $cblas_summary
  libyaml   $yaml_summary
  Jansson   $jansson_summary
  hwloc     $hwloc_summary
  CUDA      $cuda_summary
  cuBLASLt  $cublaslt_summary
  NCCL      $nccl_summary
  cuDNN     $cudnn_summary
  Python    $python_summary
            $python_packages
  pytest    $pytest_summary
  cmocka    $cmocka_summary
  emulator  $emulator_summary])
])
