# CM_TRY_LINK(PREFIX, HEADER, FUNCTION, IF-FOUND, IF-NOT)
# Whether HEADER compiles and FUNCTION links with PREFIX_CFLAGS and PREFIX_LIBS. Nothing is run.
AC_DEFUN([CM_TRY_LINK], [
cm_saved_CPPFLAGS=$CPPFLAGS cm_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $$1_CFLAGS" LIBS="$$1_LIBS $LIBS"
AC_LINK_IFELSE(
  [AC_LANG_PROGRAM([m4_ifval([$2], [@%:@include <$2>], [void $3(void);])],
                   [void (*volatile function)(void) = (void (*)(void))$3; return !function;])],
  [cm_linked=yes], [cm_linked=no])
CPPFLAGS=$cm_saved_CPPFLAGS LIBS=$cm_saved_LIBS
AS_IF([test $cm_linked = yes], [$4], [$5])
])

# CM_LIBRARY(PREFIX, MODULES, HEADER, FUNCTION, LINK-FLAGS, IF-FOUND, IF-NOT)
# Sets PREFIX_CFLAGS and PREFIX_LIBS to the first that links of: the user's values, each of the
# pkg-config MODULES, nothing at all (a compiler wrapper), and each of the LINK-FLAGS.
# For a module, PREFIX_VERSION is its version, and PREFIX_MODULE its name and version.
AC_DEFUN([CM_LIBRARY], [
AC_ARG_VAR([$1_CFLAGS], [compiler flags for $1])
AC_ARG_VAR([$1_LIBS], [linker flags for $1])
AC_MSG_CHECKING([for $1])
cm_found=no $1_VERSION= $1_MODULE=
AS_IF([test -n "$$1_CFLAGS$$1_LIBS"], [CM_TRY_LINK([$1], [$3], [$4], [cm_found=yes])], [
  for cm_candidate in $2 none $5; do
    $1_VERSION= $1_MODULE=
    AS_CASE([$cm_candidate],
      [none], [$1_CFLAGS= $1_LIBS=],
      [-l*], [$1_CFLAGS= $1_LIBS=$cm_candidate],
      [test -n "$PKG_CONFIG" && $PKG_CONFIG --exists $cm_candidate || continue
       $1_VERSION=`$PKG_CONFIG --modversion $cm_candidate`
       $1_MODULE="$cm_candidate $$1_VERSION"
       $1_CFLAGS=`$PKG_CONFIG --cflags $cm_candidate`
       $1_LIBS=`$PKG_CONFIG --libs $cm_candidate`])
    CM_TRY_LINK([$1], [$3], [$4], [cm_found=yes; break])
  done])
AC_MSG_RESULT([$cm_found])
AS_IF([test $cm_found = yes], [$6], [$1_CFLAGS= $1_LIBS=; $7])
])

# A parallel HDF5 includes mpi.h, so it is probed with MPI's flags. One that was built for another MPI
# links too, and then the program crashes as it starts.
AC_DEFUN([CM_HDF5], [
cm_outer_CPPFLAGS=$CPPFLAGS cm_outer_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
CM_LIBRARY([HDF5], [hdf5 hdf5-serial hdf5-openmpi hdf5-mpich], [hdf5.h], [H5Fstart_swmr_write],
           [-lhdf5], [], [AC_MSG_ERROR([HDF5 1.10 or later is missing (Debian: libhdf5-dev)])])
CPPFLAGS="$CPPFLAGS $HDF5_CFLAGS" LIBS="$HDF5_LIBS $LIBS" cm_libraries=
AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <hdf5.h>
@%:@include <mpi.h>], [return H5open() + MPI_Finalize();])],
  [cm_libraries=`ldd ./conftest$EXEEXT 2>/dev/null |
                 sed -n 's/^[[[:space:]]]*\(libmpi\(ch\)\{0,1\}\.so[[.0-9]]*\) .*/\1/p' | xargs`])
AS_CASE([$cm_libraries], [*" "*],
  [AC_MSG_ERROR([this HDF5 was built for another MPI, so the program would load both of $cm_libraries.
Load a serial HDF5, or name one with HDF5_CFLAGS and HDF5_LIBS])])
CPPFLAGS=$cm_outer_CPPFLAGS LIBS=$cm_outer_LIBS
_CM_HDF5_VERSION
])

# MPI's folder of headers comes first, and may hold another HDF5's. HDF5 aborts on such a mixture.
AC_DEFUN([_CM_HDF5_VERSION], [
CM_DESCRIBE([hdf5_summary], [$MPI_CFLAGS $HDF5_CFLAGS], [hdf5.h], [[
DOTTED(H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE)
#ifdef H5_HAVE_PARALLEL
", parallel"
#endif]])
cm_series=`expr "x$HDF5_VERSION" : 'x\([[0-9]]*\.[[0-9]]*\.\)'`
AS_CASE([$hdf5_summary], ["$cm_series"*], [],
  [hdf5_summary="$hdf5_summary
            WARNING: pkg-config's library is $HDF5_VERSION. Name the headers' own with HDF5_LIBS"])
])

AC_DEFUN([CM_CBLAS], [
CM_LIBRARY([CBLAS], [openblas flexiblas blis], [cblas.h], [cblas_sgemm],
           [-lopenblas -lflexiblas -lblis], [],
           [AC_MSG_ERROR([a tuned CBLAS is missing (Debian: libopenblas-dev); name another
one with CBLAS_CFLAGS and CBLAS_LIBS])])
CM_TRY_LINK([CBLAS], [cblas.h], [openblas_set_num_threads],
            [AC_DEFINE([HAVE_OPENBLAS], [1], [The CBLAS is OpenBLAS.])])
])

# The C library has iconv, but GNU libiconv's header may be in another library's folder, as in conda.
AC_DEFUN([CM_ICONV], [
PROBE_CFLAGS="$MPI_CFLAGS $HDF5_CFLAGS $CBLAS_CFLAGS $YAML_CFLAGS $JANSSON_CFLAGS $HWLOC_CFLAGS"
PROBE_CFLAGS="$PROBE_CFLAGS $NCCL_CFLAGS $CUDNN_CFLAGS $CUDA_CFLAGS" PROBE_LIBS=
CM_TRY_LINK([PROBE], [iconv.h], [iconv_open], [ICONV_LIBS=], [ICONV_LIBS=-liconv])
AC_SUBST([ICONV_LIBS])
])
