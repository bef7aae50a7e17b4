# `make tsan`: the library, a threaded toy JIT and the ring's unit test under ThreadSanitizer, in $(BUILD)/tsan.
TSAN := $(BUILD)/tsan

.PHONY: tsan
tsan:
	$(MAKE) BUILD=$(TSAN) CC=gcc CFLAGS='-O1 -g -fsanitize=thread' \
		$(addprefix $(TSAN)/,libjitspy.so tests/toys/medley tests/unit/preload/engine/ring_test)
