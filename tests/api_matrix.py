"""Which APIs the tests of the `device` fixture run on, and in which make target.

`make test` runs each on GL and on one other API, and the cases of a parametrised one on the APIs by
turns, so that it takes no longer as APIs are added. The other combinations get the marker `phones`,
and so are left to `make test-phones`. GPUSHADE_TEST_APIS names the APIs for all tests instead.
"""

import os
import sys
import zlib

# Each is also a fixture in conftest.py, and a marker. wgpu has no release for Python 3.10.
APIS = ("gl", "vk", "cl", "wgpu") if sys.version_info >= (3, 11) else ("gl", "vk", "cl")
_ASKED_FOR = os.environ.get("GPUSHADE_TEST_APIS", "").split()
TESTED_APIS = _ASKED_FOR or APIS


def mark(test):
    apis = {api for api in APIS if api in test.fixturenames}
    params = test.callspec.params if hasattr(test, "callspec") else {}
    has_target = any(isinstance(value, str) and value == "vulkan" for value in params.values())
    if has_target and not test.get_closest_marker("phones"):  # those have drivers of their own
        apis.add("vk")
    if (api := params.get("device")) in APIS:
        apis.add(api)
        if not _ASKED_FOR and api not in _quick_apis(test, api):
            test.add_marker("phones")
    for api in apis:
        test.add_marker(api)


def _quick_apis(test, api):
    case = test.callspec.id.split("-")
    case.remove(api)
    turn = zlib.crc32(repr((test.originalname, case)).encode())
    if len(test.callspec.params) > 1:
        return [APIS[turn % len(APIS)]]
    first, *others = APIS
    return [first, others[turn % len(others)]]
