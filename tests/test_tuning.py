import json
from concurrent.futures import ThreadPoolExecutor
from math import inf
from threading import Barrier

import numpy as np
import pytest

import shaderc_tool as gs
from shaderc_tool import locking
from shaderc_tool.compiler.tuning_file import Key, TuningFile
from shaderc_tool.tuning.stopwatch import Timing
from shaderc_tool.tuning.tuner import Tuner

KERNEL = """param int N = 512; in float a[N]; inout float o[N];
kernel k[N] { for (int i = 0; i < 12; ++i) $o[gid.x] += $a[i]$$; }"""


@pytest.fixture
def tuned(cli, folder):
    (folder / "k.tmpl").write_text(KERNEL)
    assert "(default)" in cli("tune", "--budget", "0.3", "--no-validate").stdout
    return folder / "k.tune.json"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document["results"])
    path.write_text(json.dumps(document))


def test_stored_results_are_used_until_they_are_stale(cli, folder, tuned):
    wish = {"tile": [2, 1, 1], "strided": False, "workgroup": [7, 1, 1], "unroll": 1}
    edit(tuned, lambda results: results[0]["kernels"].update(k=wish))
    command = ("compile", "k.tmpl", "--no-validate", "--device", "auto")
    assert "local_size_x = 7" in cli(*command).stdout
    assert "local_size_x = 7" not in cli(*command, "-O0").stdout + cli(*command[:3]).stdout
    assert cli("bench", "--no-validate").stdout.splitlines()[0].endswith(", tuned")
    assert "stale" in cli(*command, "-p", "N=100").stderr
    assert "other options" in cli(*command, "--half").stderr
    (folder / "k.tmpl").write_text(KERNEL + " // only a comment")
    assert "stale" not in cli("run", "--no-validate").stderr
    (folder / "k.tmpl").write_text(KERNEL.replace("12", "13"))
    assert "an earlier source" in cli("run", "--no-validate").stderr


def test_other_devices_results_are_kept(cli, tuned):
    edit(tuned, lambda results: results[0].update(device="Mali-G76 MC4", note="mine", kernels={}))
    cli("tune", "--budget", "0.01", "--no-validate")
    cli("tune", "--budget", "0.01", "--no-validate")
    assert [result.get("note") for result in json.loads(tuned.read_text())["results"]].count(
        "mine"
    ) == 1
    assert len(json.loads(tuned.read_text())["results"]) == 2
    assert (
        "tuned by"
        in cli("compile", "k.tmpl", "--device", "Mali-G76", "--explain", "-p", "N=512").stderr
    )


def test_tuners_that_save_at_once_lose_no_entry_and_leave_nothing_else(folder):
    def save(size):
        file = TuningFile(path)
        all_have_read.wait()
        file.store(Key("device", {}, {"N": size}, "source"), gs.Schedule(), {})

    path, all_have_read = folder / "k.tune.json", Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(8)))
    assert [key.sizes["N"] for key, _ in TuningFile(path).results] == list(range(8))
    assert list(folder.iterdir()) == [path]


@pytest.mark.parametrize("spelling", ["Acme\xa0GPU", "Acme\u202fGPU", " Acme  GPU "])
def test_spaces_in_a_device_name_do_not_matter(folder, spelling):
    path, key = folder / "k.tune.json", Key("Acme GPU", {}, {}, "source")
    for stored, sought, tile in (spelling, key.device, 4), (key.device, spelling, 8):
        TuningFile(path).store(key._replace(device=stored), gs.Schedule({"TILE": tile}), {})
        schedule, warning = TuningFile(path).find(key._replace(device=sought))
        assert (schedule.tuned, warning) == ({"TILE": tile}, None)
    assert len(TuningFile(path).results) == 1


def test_the_lock_of_a_killed_tuner_is_taken_over(folder, monkeypatch):
    monkeypatch.setattr(locking, "_ABANDONED_SECONDS", 0)
    (folder / ".k.tune.json.lock").mkdir()
    TuningFile(path := folder / "k.tune.json").store(Key("d", {}, {}, "s"), gs.Schedule(), {})
    assert list(folder.iterdir()) == [path]


@pytest.mark.parametrize(
    "text", ["{", '{"format": 1}', '{"format": 9}', '{"format": 1, "results": [1]}']
)
def test_a_damaged_file_is_reported_and_kept(cli, folder, text):
    (folder / "k.tmpl").write_text(KERNEL)
    (folder / "k.tune.json").write_text(text)
    for command in ("tune", "run"):
        assert "k.tune.json" in cli(command, status=1).stderr
    assert (folder / "k.tune.json").read_text() == text


def test_wrong_candidates_lose_and_inputs_are_untouched(device):
    program = gs.loads("""tune int ROUNDS = {2000, 1}; inout texture vec4 o[64, 3];
    kernel k[64, 3] workgroup(32) { for (int i = 0; i < ROUNDS; ++i) $o[gid.xy] += 1.0$; }""")
    values = np.ones((3, 64, 4), np.float32)
    on_device = device.prepare(program).array("o", values)
    tuning = gs.tune(device, program, {"o": on_device}, budget=inf)
    assert (tuning.schedule.tuned, tuning.wrong) == ({"ROUNDS": 2000}, 1)
    assert (on_device.read() == 1).all()


def test_an_interruption_keeps_the_best_so_far(device):
    def interrupt_the_fourth():
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt

    calls, compilation = [], device.compilation(gs.loads(KERNEL), {}, {}, device.options())
    tuning = Tuner(device, compilation, {}, interrupt_the_fourth).run(inf)
    assert tuning.interrupted
    assert tuning.schedule.kernels["k"].workgroup


def test_a_gain_within_the_noise_is_none_but_survives_clock_swings():
    incumbent = Timing([100, 500, 100, 500, 100, 100, 500, 100])
    assert Timing([0.9 * sample for sample in incumbent.samples]).beats(incumbent)
    assert not Timing([0.99 * sample for sample in incumbent.samples]).beats(incumbent)
    assert not Timing([90, 450, 110, 550, 90, 110, 450, 90]).beats(incumbent)


def test_bench_reports_each_dispatch(cli, examples):
    report = json.loads(
        cli("bench", examples / "blur.tmpl", "-p", "W=32", "-p", "H=16", "--json").stdout
    )
    assert [(row["kernel"], row["bytes"]) for row in report["kernels"]] == [
        ("blur_rows", 16384),
        ("blur_columns", 16384),
    ]
    assert (
        report["total"]["speedup"] == report["total"]["plain_seconds"] / report["total"]["seconds"]
    )
