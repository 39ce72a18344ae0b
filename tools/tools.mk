C_SOURCES = $(wildcard src/*/*.c tests/*/*.c bench/*.c)
C_HEADERS = $(wildcard src/*/*.h tests/*/*.h include/*/*.h)
PYTHON_SOURCES = $(wildcard bench/*.py tests/*/*.py)
SHELL_SOURCES = .ci/run packaging/perfstream.bash $(wildcard packaging/make-*) \
	tests/fuzz/run tests/guest/common $(wildcard tests/guest/*cases) tests/slurm/cluster \
	$(filter-out %.mk,$(wildcard tools/*))

demo: all ## record a real program and make its flame graph
	$(Q)tools/demo $(BUILD) $(PYTHON)

lint: lint-style $(C_SOURCES:%=tidy/%) ## formatting, clang-tidy, and the linters for shell and Python

lint-style:
	$(Q)clang-format --dry-run --Werror $(C_SOURCES) $(C_HEADERS)
	$(Q)tools/check-layers
	$(Q)shellcheck $(SHELL_SOURCES)
	$(Q)$(PYTHON) -m black --quiet --diff --check --line-length 100 $(PYTHON_SOURCES)
	$(Q)$(PYTHON) -m flake8 --max-line-length 100 --extend-ignore E203 $(PYTHON_SOURCES)
	$(Q)$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy bench

# A third of the default, with which a few functions take most of the time.
ANALYZER_BUDGET = -Xclang -analyzer-config -Xclang max-nodes=75000

tidy/%:
	$(call say,TIDY)
	$(Q)report=$$(clang-tidy --quiet $* -- $(ANALYZER_BUDGET) $(if $(filter %.bpf.c,$*),$(BPF_FLAGS),$(OWN_CPPFLAGS)) 2>&1) || { echo "$$report"; exit 1; }

format: ## format the C and Python sources
	$(Q)clang-format -i $(C_SOURCES) $(C_HEADERS)
	$(Q)$(PYTHON) -m black --quiet --line-length 100 $(PYTHON_SOURCES)

.PHONY: demo lint lint-style format
