# CM_PYTHON
# Chooses the interpreter of the analysis verbs. The build goes on without the analysis package's
# libraries, since reports are often made on another machine.
AC_DEFUN([CM_PYTHON], [
AC_ARG_VAR([PYTHON], [Python interpreter for the analysis package and the tests])
AC_MSG_CHECKING([for Python 3.9 or later with h5py, pandas, SciPy, Matplotlib and Jinja2])
cm_script='import sys, h5py, jinja2, matplotlib, pandas, scipy
assert sys.version_info >= (3, 9)
print(", ".join(m.__name__ + " " + m.__version__ for m in (h5py, pandas, scipy, matplotlib, jinja2)))'
for cm_python in "${PYTHON:-`command -v python3`}" "${PYTHON:-/usr/bin/python3}"; do
  AS_IF([python_packages=`"$cm_python" -c "$cm_script" 2>&AS_MESSAGE_LOG_FD`], [PYTHON=$cm_python; break])
done
: ${PYTHON:=python3}
AS_IF([test -n "$python_packages"], [AC_MSG_RESULT([$PYTHON])], [
  AC_MSG_RESULT([no])
  python_packages="the analysis needs 3.9 or later, with h5py, pandas, SciPy, Matplotlib and Jinja2"])
python_summary=`"$PYTHON" -c 'import platform; print(platform.python_version())' 2>/dev/null`
python_summary="${python_summary:-no} ($PYTHON)"
pytest_summary=`"$PYTHON" -c 'import pytest; print(pytest.__version__)' 2>/dev/null`
: ${pytest_summary:="no: make check will fail"}
AC_DEFINE_UNQUOTED([PYTHON_PROGRAM], ["$PYTHON"], [The interpreter of the analysis package.])
])
