# Makes $(GPUSHADE_OUT)/NAME.h and NAME.json from $(GPUSHADE_SRC)/NAME.tmpl:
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

$(GPUSHADE_OUT)/%.h: $(GPUSHADE_SRC)/%.tmpl
	$(gpushade_compile)

$(GPUSHADE_OUT)/%.json: $(GPUSHADE_SRC)/%.tmpl
	$(gpushade_compile)

# The rules below must not become the including Makefile's default goal.
gpushade_goal := $(.DEFAULT_GOAL)

# A tuning file that is new is in no depfile yet.
$(foreach name,$(patsubst $(GPUSHADE_SRC)/%.tune.json,%,$(wildcard $(GPUSHADE_SRC)/*.tune.json)),\
	$(eval $(GPUSHADE_OUT)/$(name).h $(GPUSHADE_OUT)/$(name).json: $(GPUSHADE_SRC)/$(name).tune.json))

-include $(wildcard $(foreach level,* */* */*/*,$(GPUSHADE_OUT)/$(level).h.d $(GPUSHADE_OUT)/$(level).json.d))

.DEFAULT_GOAL := $(gpushade_goal)
