# make            the program and the reader's library, in build/
# make help       the other targets

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3
PERF ?= perf
CLANG ?= clang

# V=1 shows commands, WERROR=1 makes warnings errors, SANITIZE=address,undefined or thread.
Q = $(if $(V),,@)
say = $(if $(V),,@printf '  %-6s %s\n' $(1) $@)

# Optional parts are built where their headers are. LIBPFM=0, LIBELF=0, LIBBPF=0, LIBDW=0,
# LIBIBERTY=0 or LIBDEBUGINFOD=0 leaves one out. libbpf also needs clang, for the BPF program.
has_header = $(shell $(CC) $(CPPFLAGS) -E -include $(1) -x c /dev/null >/dev/null 2>&1 && echo 1)
once = $(eval $(1) := $(2))$($(1))
LIBPFM ?= $(call once,LIBPFM,$(call has_header,perfmon/pfmlib.h))
LIBELF ?= $(call once,LIBELF,$(call has_header,gelf.h))
LIBBPF ?= $(call once,LIBBPF,$(and $(shell command -v $(CLANG)), \
	$(shell $(PKG_CONFIG) --atleast-version=0.8 libbpf && echo 1)))
LIBDEBUGINFOD ?= $(call once,LIBDEBUGINFOD,$(and $(filter 1,$(LIBELF)),$(call has_header,elfutils/debuginfod.h)))
LIBDW ?= $(call once,LIBDW,$(and $(filter 1,$(LIBELF)),$(call has_header,elfutils/libdw.h)))
LIBIBERTY ?= $(call once,LIBIBERTY,$(and $(filter 1,$(LIBDW)),\
	$(or $(call has_header,libiberty/demangle.h),$(call has_header,libiberty.h))))
if_built = $(if $(filter 1,$($(1))),$(2))
OPTIONAL = $(strip $(call if_built,LIBPFM,libpfm4) $(call if_built,LIBELF,libelf) \
	$(call if_built,LIBBPF,libbpf) $(call if_built,LIBDEBUGINFOD,libdebuginfod) \
	$(call if_built,LIBDW,libdw) $(call if_built,LIBIBERTY,libiberty))

# Lazily, so that `make setup all` asks after the packages are there.
PACKAGES = liburcu liburcu-cds hwloc libzstd numa $(filter libelf libbpf libdw,$(OPTIONAL))
PACKAGE_CFLAGS = $(call once,PACKAGE_CFLAGS,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))
LIBS = $(call once,LIBS,$(shell $(PKG_CONFIG) --libs $(PACKAGES)) -ldl \
	$(call if_built,LIBIBERTY,-liberty))

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZERS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
OWN_CPPFLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc $(PACKAGE_CFLAGS) \
	$(foreach part,LIBPFM LIBELF LIBBPF LIBDEBUGINFOD LIBDW LIBIBERTY,$(call if_built,$(part),-DHAVE_$(part))) \
	-DWAITS_OBJECT='"$(BUILD)/src/offcpu/waits.bpf"' -DPAGE_SCRIPT='"$(BUILD)/src/report/page.js"' \
	-DBUILT_WITH='" liburcu hwloc zstd libnuma $(OPTIONAL)"'
COMPILE = $(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(SANITIZERS) -pthread $(CFLAGS)
LINK = $(CC) $(SANITIZERS) -pthread $(CFLAGS) -Wl,--as-needed $(LDFLAGS)

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
CLI_OBJECTS = $(call objects,$(wildcard src/cli/*.c))
CORE_OBJECTS = $(call objects,$(filter-out src/cli/% %.bpf.c $(if $(call if_built,LIBDW,yes),,src/report/%), \
	$(wildcard src/*/*.c)))
READER_OBJECTS = $(call objects,$(addprefix src/,$(addsuffix .c, \
	base/buffer base/error base/file base/heap base/map base/text base/units base/vec \
	format/container format/header format/layout format/note format/sample \
	read/damage read/foresight read/load read/order read/reader read/recording read/sorter read/story read/stream)))

all: $(BUILD)/perfstream $(BUILD)/libperfstream.a $(BUILD)/libperfstream.so

$(BUILD)/%.o: %.c Makefile | $(filter setup,$(MAKECMDGOALS))
	$(call say,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(COMPILE) -fPIC -fno-semantic-interposition -MMD -MP -c -o $@ $<

# The kernel's headers for the BPF target are the host's.
BPF_FLAGS = -target bpf -std=gnu11 -Isrc $(PACKAGE_CFLAGS) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

$(BUILD)/%.bpf: %.bpf.c Makefile | $(filter setup,$(MAKECMDGOALS))
	$(call say,BPF)
	$(Q)mkdir -p $(@D)
	$(Q)$(if $(call if_built,LIBBPF,yes),$(CLANG) $(BPF_FLAGS) -O2 -g -Wall $(if $(WERROR),-Werror) \
		-MMD -MP -c -o $@ $<,touch $@)

$(BUILD)/src/offcpu/tracer.o: $(BUILD)/src/offcpu/waits.bpf

$(BUILD)/src/report/page.js: $(patsubst %,src/report/page/%.js,common verdict flame search table ranks timeline main)
	$(Q)mkdir -p $(@D) && cat $^ >$@

$(BUILD)/src/report/page.o: $(BUILD)/src/report/page.js $(addprefix src/report/page/,body.html style.css)

$(BUILD)/perfstream: $(CLI_OBJECTS) $(CORE_OBJECTS)
	$(call say,LINK)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libperfstream.so: $(READER_OBJECTS) src/read/libperfstream.map
	$(call say,LINK)
	$(Q)$(LINK) -shared -Wl,-soname,libperfstream.so.0,--version-script,$(filter %.map,$^) \
		-o $@.0 $(READER_OBJECTS) $(LIBS)
	$(Q)ln -sf libperfstream.so.0 $@

# One object whose other symbols are local, so that none can clash with a user's.
$(BUILD)/libperfstream.a: $(READER_OBJECTS)
	$(call say,AR)
	$(Q)$(CC) -r -nostdlib -o $(BUILD)/libperfstream.o $^
	$(Q)$(shell $(CC) -print-prog-name=objcopy) -w -G 'perfstream_*' $(BUILD)/libperfstream.o
	$(Q)rm -f $@ && $(AR) rcs $@ $(BUILD)/libperfstream.o

setup: ## install the packages for building and testing (Debian, Ubuntu, Fedora, RHEL)
	$(Q)tools/setup

clean: ## remove build/
	$(Q)rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 18

include tests/tests.mk bench/bench.mk tools/tools.mk packaging/install.mk
-include $(wildcard $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d $(BUILD)/bench/*.d)

.PHONY: all setup clean help
.SECONDARY:
.DELETE_ON_ERROR:
