# CM_MPI
# Sets MPI_CFLAGS and MPI_LIBS: the user's values, nothing where CC is itself a wrapper, or what
# MPICC says that it would add. Taking the flags, not the wrapper, leaves the choice of CC free.
AC_DEFUN([CM_MPI], [
AC_ARG_VAR([MPICC], [MPI compiler wrapper to take flags from @<:@default: mpicc@:>@])
AC_ARG_VAR([MPI_CFLAGS], [compiler flags for MPI])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI])
AC_MSG_CHECKING([for MPI-3])
cm_wrapper=${MPICC:-$CC}
CM_TRY_LINK([MPI], [mpi.h], [MPI_Comm_split_type], [], [
  AS_IF([test -z "$MPI_CFLAGS$MPI_LIBS"], [
    cm_wrapper=${MPICC:-mpicc}
    for cm_flag in `$cm_wrapper -show 2>/dev/null | sed 's/^[[^ ]]* *//; s/"//g; s/-Xlinker  */-Wl,/g'`; do
      AS_CASE([$cm_flag],
        [-I*|-D*], [MPI_CFLAGS="$MPI_CFLAGS $cm_flag"],
        [-L*|-l*|-Wl,*|-pthread], [MPI_LIBS="${MPI_LIBS:+$MPI_LIBS }$cm_flag"])
    done])
  CM_TRY_LINK([MPI], [mpi.h], [MPI_Comm_split_type], [], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([MPI is missing: load its module or set MPICC (Debian: libopenmpi-dev)])])])
AC_MSG_RESULT([yes])
AC_ARG_VAR([MPIEXEC], [launcher for the tests and benchmarks])
# The first launcher on the PATH may be another MPI's, so the one beside the wrapper goes before it.
set x $cm_wrapper
AS_CASE([$[2]], [*/mpi*], [cm_path=`AS_DIRNAME(["$[2]"])`:$PATH], [cm_path=$PATH])
AC_PATH_PROGS([MPIEXEC], [mpirun mpiexec], [mpirun], [$cm_path])
])
