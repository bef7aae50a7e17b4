# install, uninstall, and the packages: dist makes a source and a binary tarball, deb a Debian package.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/jitspy
STRIP ?= $(shell $(CC) -print-prog-name=strip)

# The command finds the library in ../lib by itself, so only another LIBDIR has to be built in.
ifneq ($(LIBDIR),$(PREFIX)/lib)
$(call objects,cli/program.c): COMPILE += -DJITSPY_LIBDIR='"$(LIBDIR)"'
$(call objects,cli/program.c): libdir-is-set
.PHONY: libdir-is-set
endif

# The terms of the libraries that are linked statically, as the build machine's packages state them.
CAPSTONE_NOTICES ?= $(wildcard /usr/share/doc/libcapstone-dev/copyright /usr/share/licenses/capstone*/LICENSE*)
LIBIBERTY_NOTICES ?= $(wildcard /usr/share/doc/libiberty-dev/copyright /usr/share/common-licenses/LGPL-2.1 \
                                /usr/share/licenses/binutils*/COPYING.LIB)
$(BUILD)/NOTICES: packaging/NOTICES $(CAPSTONE_NOTICES) $(LIBIBERTY_NOTICES)
	@mkdir -p $(@D)
	{ cat $<; for file in $(filter-out $<,$^); do printf '\n==== %s ====\n\n' $$file; cat $$file; done; } >$@

DOC_FOLDERS = $(shell find docs -depth -type d)
define newline


endef

# Calls $(1) with the mode, the files and the folder of all that is installed.
define each_installed
$(call $(1),755,$(BUILD)/jitspy,$(BINDIR))
$(call $(1),644,$(BUILD)/libjitspy.so,$(LIBDIR))
$(call $(1),644,man/jitspy.1,$(MANDIR)/man1)
$(call $(1),644,man/libjitspy.7,$(MANDIR)/man7)
$(call $(1),644,completion/jitspy.bash,$(DATADIR)/bash-completion/completions)
$(call $(1),644,$(wildcard scripts/hints/*),$(DATADIR)/jitspy/hints)
$(foreach folder,$(DOC_FOLDERS),$(call $(1),644,$(wildcard $(folder)/*.*),$(DOCDIR)/$(folder))$(newline))
$(call $(1),644,LICENSE $(wildcard README.md CHANGELOG.md CONTRIBUTING.md) $(BUILD)/NOTICES,$(DOCDIR))
endef
copy_files = umask 022 && mkdir -p '$(DESTDIR)$(3)' && install -m $(1) $(2) '$(DESTDIR)$(3)'
remove_files = rm -f $(foreach file,$(notdir $(2)),'$(DESTDIR)$(3)/$(file)')

.PHONY: install uninstall dist deb stage
install: all $(BUILD)/NOTICES
	$(call each_installed,copy_files)

uninstall:
	$(call each_installed,remove_files)
	for folder in $(DOC_FOLDERS:%='$(DOCDIR)/%') '$(DOCDIR)' '$(DATADIR)/jitspy/hints' '$(DATADIR)/jitspy'; do \
	    rmdir '$(DESTDIR)'"$$folder" 2>/dev/null || true; done

RELEASE := jitspy-$(VERSION)
STAGE := $(BUILD)/stage
stage: all
	$(if $(CAPSTONE_NOTICES),,$(error a package needs Capstone's licence files: name them in CAPSTONE_NOTICES))
	$(if $(LIBIBERTY_NOTICES),,$(error a package needs libiberty's licence files: name them in LIBIBERTY_NOTICES))
	rm -rf $(STAGE)
	$(MAKE) install DESTDIR=$(STAGE) PREFIX=/usr
	$(STRIP) $(STAGE)/usr/bin/jitspy $(STAGE)/usr/lib/libjitspy.so

PACK = tar --owner=0 --group=0 --numeric-owner --sort=name -czf
SOURCE_FILES = $(filter-out build $(BUILD) jitspy.data% perf.data%,$(wildcard * .ci .clang-* .gitignore))
dist: stage
	$(PACK) $(BUILD)/$(RELEASE)-linux-$(ARCH).tar.gz -C $(STAGE) --transform 's,^usr,$(RELEASE),' usr
	{ test -e .git && git ls-files || printf '%s\n' $(SOURCE_FILES); } | \
	    $(PACK) $(BUILD)/$(RELEASE).tar.gz --exclude __pycache__ --transform 's,^,$(RELEASE)/,' -T -

deb: stage
	packaging/make-deb $(STAGE) $(VERSION) $(BUILD)
