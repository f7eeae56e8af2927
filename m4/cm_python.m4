# CM_PYTHON
# Chooses the interpreter of the analysis verbs. The build goes on without the analysis package's
# libraries, since reports are often made on another machine.
AC_DEFUN([CM_PYTHON], [
AC_ARG_VAR([PYTHON], [Python interpreter for the analysis package and the tests])
AC_MSG_CHECKING([for Python with h5py, pandas, SciPy, Matplotlib and Jinja2])
python_summary=
for cm_python in "${PYTHON:-`command -v python3`}" "${PYTHON:-/usr/bin/python3}"; do
  AS_IF(["$cm_python" -c 'import h5py, jinja2, matplotlib, pandas, scipy' 2>/dev/null],
        [PYTHON=$cm_python python_summary=$cm_python; break])
done
AC_MSG_RESULT([${python_summary:-no}])
: ${PYTHON:=python3}
: ${python_summary:="$PYTHON, which lacks h5py, pandas, SciPy, Matplotlib or Jinja2, which the analysis needs"}
AC_DEFINE_UNQUOTED([PYTHON_PROGRAM], ["$PYTHON"], [The interpreter of the analysis package.])
])
