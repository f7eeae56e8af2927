ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)

# The fragments below add to these.
bin_PROGRAMS =
check_PROGRAMS =
check_DATA =
noinst_LIBRARIES =
noinst_DATA =
EXTRA_PROGRAMS =
EXTRA_DIST = LICENSE
CLEANFILES =
TESTS =

include $(srcdir)/tests/emulator/Makefile.am
