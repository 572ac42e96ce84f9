VENV := .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)/lowest
LOWEST_TESTS := $(patsubst %,tests/test_%.py,data_files run_command compile_command diagnostics)

.PHONY: demo test test-phones test-lowest lint bench system clean

demo: system $(VENV)/demo.installed
	$(BIN)/python examples/photograph.py build/astronaut.png
	$(BIN)/gpushade compile examples/blur.tmpl -o build/
	$(BIN)/gpushade run examples/blur.tmpl -i src=build/astronaut.png -o dst=build/blurred.png
	$(BIN)/gpushade run examples/sobel.tmpl -i src=build/astronaut.png -o dst=build/edges.png
	@echo "The pictures are build/blurred.png and build/edges.png."

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

# On Mesa's compilers for Adreno and Mali, on ANGLE, under Oclgrind, in Chromium, and on the APIs that
# `make test` leaves out. Then all of Vulkan's tests, on a recent lavapipe.
test-phones: $(VENV)/dev.installed $(VENV)/browser.installed $(VENV)/angle.unpacked $(VENV)/recent-vulkan.unpacked
	@sh scripts/system-packages.sh phones
	$(BIN)/gpushade stats --install
	$(BIN)/pytest -m phones --numprocesses auto --maxprocesses 4
	sh scripts/with-recent-vulkan.sh $(VENV)/recent-vulkan \
		$(BIN)/pytest -m "vk or recent" --numprocesses auto --maxprocesses 4

# The package's own dependencies at the lowest versions that pyproject.toml allows; the tests' tools
# take the newest that go with those. Old compiled packages do not build on a new Python, so for
# these the lowest version with a wheel counts.
test-lowest: $(VENV)/dev.installed
	$(BIN)/uv pip compile pyproject.toml --extra gl --extra opencl --python $(BIN)/python --quiet \
		--resolution lowest-direct --only-binary numpy,pillow,pyopencl --no-deps > $(LOWEST).txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --requirements $(LOWEST).txt --editable ".[test]"
	$(LOWEST)/bin/pytest $(LOWEST_TESTS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/bench.installed
	$(BIN)/python benchmarks/kernels.py --chart build/performance.svg
	@if $(BIN)/python -c "import torch" 2>/dev/null; then $(BIN)/python benchmarks/plain_kernels.py; \
	else echo "The plain kernels are checked against PyTorch: $(BIN)/pip install torch"; fi

system:
	@sh scripts/system-packages.sh demo

$(VENV)/dev.installed: | system-dev
.PHONY: system-dev
system-dev:
	@sh scripts/system-packages.sh dev

$(VENV)/angle.unpacked: scripts/fetch_angle.py | $(VENV)/dev.installed
	$(BIN)/python scripts/fetch_angle.py $(VENV)/angle
	touch $@

$(VENV)/recent-vulkan.unpacked: scripts/fetch_recent_vulkan.py | $(VENV)/dev.installed
	$(BIN)/python scripts/fetch_recent_vulkan.py $(VENV)/recent-vulkan
	touch $@

$(VENV)/%.installed: pyproject.toml | system
	test -x $(BIN)/pip || python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	$(BIN)/python -m compileall -q shaderc_tool
	touch $@

clean:
	rm -rf build dist $(VENV)
