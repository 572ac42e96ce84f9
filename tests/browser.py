"""Headless Chromium with WebGPU, on pages served from a folder.

    python tests/browser.py FILE.wgsl...

has Tint, Chromium's compiler, build those shaders in one start, and prints what it says.
"""

import shutil
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

# WebGPU then runs on SwiftShader, which comes with Chromium. So does the compositor, or a canvas
# that WebGPU draws to would stay blank.
WEBGPU_FLAGS = [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--enable-features=Vulkan",
    "--use-vulkan=swiftshader",
    "--use-angle=swiftshader",
]

COMPILE_ALL = """async ([sources, withPipelines]) => {
  const adapter = await navigator.gpu.requestAdapter();
  const requiredLimits = {};
  for (const name in adapter.limits) requiredLimits[name] = adapter.limits[name];
  const device = await adapter.requestDevice({ requiredLimits });
  const said = [];
  for (const code of sources) {
    const module = device.createShaderModule({ code });
    const { messages } = await module.getCompilationInfo();
    const lines = messages.map((m) => `${m.lineNum}:${m.linePos}: ${m.type}: ${m.message}`);
    if (withPipelines && !messages.some((m) => m.type === "error")) {
      await device
        .createComputePipelineAsync({ layout: "auto", compute: { module } })
        .catch((error) => lines.push(`error: ${error.message}`));
    }
    said.push(lines);
  }
  device.destroy();
  return said;
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def chromium(flags=WEBGPU_FLAGS):
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    assert path, "chromium is not on PATH; `make test-phones` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@contextmanager
def page_in(browser, folder):
    """A tab at the folder's index.html, or else its listing. WebGPU needs HTTPS or this host."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            with browser.new_page() as page:
                page.set_default_timeout(120_000)
                page.goto(f"http://127.0.0.1:{server.server_port}/")
                yield page
        finally:
            server.shutdown()


def tint_messages(browser, sources, *, with_pipelines=False):
    """For each WGSL source, Tint's errors and warnings, as "LINE:COLUMN: KIND: TEXT".

    Pipelines are slower, and also check the limits and Tint's back end.
    """
    with TemporaryDirectory() as empty, page_in(browser, empty) as page:
        return page.evaluate(COMPILE_ALL, [list(sources), with_pipelines])


if __name__ == "__main__":
    with chromium() as started:
        texts = [Path(name).read_text(encoding="utf-8") for name in sys.argv[1:]]
        said = tint_messages(started, texts, with_pipelines=True)
    for name, messages in zip(sys.argv[1:], said, strict=True):
        for message in messages:
            print(f"{name}:{message}")
    sys.exit(any(said))
