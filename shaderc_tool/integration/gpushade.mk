# Makes $(GPUSHADE_OUT)/NAME.h, NAME.js and NAME.json from $(GPUSHADE_SRC)/NAME.tmpl:
#
#   include $(shell gpushade paths make)
#   main.o: $(GPUSHADE_OUT)/blur.h
#
# Set the variables before the include. GPUSHADE_FLAGS may also be set for one target.

GPUSHADE ?= gpushade
GPUSHADE_FLAGS ?=
GPUSHADE_SRC ?= .
GPUSHADE_OUT ?= build

# In single quotes, so that the shell reads no part of a name.
gpushade_quote = '$(subst ','\'',$1)'
gpushade_compile = $(GPUSHADE) compile $(GPUSHADE_FLAGS) -MD -MP -MF $(call gpushade_quote,$@.d) \
	-o $(call gpushade_quote,$@) -- $(call gpushade_quote,$<)

$(GPUSHADE_OUT)/%.h: $(GPUSHADE_SRC)/%.tmpl $(GPUSHADE_OUT)/%.h.flags
	$(gpushade_compile)

$(GPUSHADE_OUT)/%.js: $(GPUSHADE_SRC)/%.tmpl $(GPUSHADE_OUT)/%.js.flags
	$(gpushade_compile)

$(GPUSHADE_OUT)/%.json: $(GPUSHADE_SRC)/%.tmpl $(GPUSHADE_OUT)/%.json.flags
	$(gpushade_compile)

# Each output has a file of the flags that made it, which is written only when they change.
# The + lets `make -n` and `make -q` look too; otherwise they would assume a change.
gpushade_flags = compile $(GPUSHADE_FLAGS)
gpushade_differ = $(subst $1,,$2)$(subst $2,,$1)
gpushade_recorded = $(shell cat $(call gpushade_quote,$@) 2>/dev/null)
gpushade_record = mkdir -p $(call gpushade_quote,$(@D)) && \
	printf '%s\n' $(call gpushade_quote,$(gpushade_flags)) > $(call gpushade_quote,$@)

$(GPUSHADE_OUT)/%.flags: gpushade_always
	+@$(if $(call gpushade_differ,$(gpushade_flags),$(gpushade_recorded)),$(gpushade_record))

# The rules below must not become the including Makefile's default goal.
gpushade_goal := $(.DEFAULT_GOAL)

.PHONY: gpushade_always
.PRECIOUS: $(GPUSHADE_OUT)/%.flags

# A tuning file that is new is in no depfile yet.
$(foreach name,$(patsubst $(GPUSHADE_SRC)/%.tune.json,%,$(wildcard $(GPUSHADE_SRC)/*.tune.json)),\
	$(eval $(addprefix $(GPUSHADE_OUT)/$(name).,h js json): $(GPUSHADE_SRC)/$(name).tune.json))

-include $(wildcard $(foreach level,* */* */*/*,$(addprefix $(GPUSHADE_OUT)/$(level).,h.d js.d json.d)))

.DEFAULT_GOAL := $(gpushade_goal)
