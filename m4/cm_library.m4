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
AC_DEFUN([CM_LIBRARY], [
AC_ARG_VAR([$1_CFLAGS], [compiler flags for $1])
AC_ARG_VAR([$1_LIBS], [linker flags for $1])
AC_MSG_CHECKING([for $1])
cm_found=no
AS_IF([test -n "$$1_CFLAGS$$1_LIBS"], [CM_TRY_LINK([$1], [$3], [$4], [cm_found=yes])], [
  for cm_candidate in $2 none $5; do
    AS_CASE([$cm_candidate],
      [none], [$1_CFLAGS= $1_LIBS=],
      [-l*], [$1_CFLAGS= $1_LIBS=$cm_candidate],
      [test -n "$PKG_CONFIG" && $PKG_CONFIG --exists $cm_candidate || continue
       $1_CFLAGS=`$PKG_CONFIG --cflags $cm_candidate`
       $1_LIBS=`$PKG_CONFIG --libs $cm_candidate`])
    CM_TRY_LINK([$1], [$3], [$4], [cm_found=yes; break])
  done])
AC_MSG_RESULT([$cm_found])
AS_IF([test $cm_found = yes], [$6], [$1_CFLAGS= $1_LIBS=; $7])
])

# A parallel HDF5 includes mpi.h, so it is probed with MPI's flags.
AC_DEFUN([CM_HDF5], [
cm_outer_CPPFLAGS=$CPPFLAGS cm_outer_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
CM_LIBRARY([HDF5], [hdf5 hdf5-serial hdf5-openmpi hdf5-mpich], [hdf5.h], [H5Fstart_swmr_write],
           [-lhdf5], [], [AC_MSG_ERROR([HDF5 1.10 or later is missing (Debian: libhdf5-dev)])])
CPPFLAGS=$cm_outer_CPPFLAGS LIBS=$cm_outer_LIBS
])

AC_DEFUN([CM_CBLAS], [
CM_LIBRARY([CBLAS], [openblas flexiblas blis], [cblas.h], [cblas_sgemm],
           [-lopenblas -lflexiblas -lblis], [],
           [AC_MSG_ERROR([a tuned CBLAS is missing (Debian: libopenblas-dev); name another
one with CBLAS_CFLAGS and CBLAS_LIBS])])
CM_TRY_LINK([CBLAS], [cblas.h], [openblas_set_num_threads],
            [AC_DEFINE([HAVE_OPENBLAS], [1], [The CBLAS is OpenBLAS.])])
])
