# How the library links Capstone; preload/capstone.c has the other half.
LIBRARY_LDFLAGS += -Wl,--wrap=cs_open,--wrap=qsort
