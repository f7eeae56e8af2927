EXTRA_DIST += tests/conftest.py
TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B -m pytest -q -rs -p no:cacheprovider
AM_TESTS_ENVIRONMENT = export CLUSTERMARK_BUILD_DIR='$(abs_builddir)' CLUSTERMARK_MPIEXEC='$(MPIEXEC)';
