import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest

import shaderc_tool as gs
from shaderc_tool.artifacts import c_text, depfile

COPY = "param int N = 8; in vec4 a[N]; out vec4 b[N]; kernel k[N] { $b[gid.x] = $a[gid.x]$$; }"
SNAPSHOTS = Path(__file__).with_name("snapshots")


def listing(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize(
    ("name", "example", "options"),
    [
        ("enhance.comp", "consumer/enhance", {"optimize": 0}),
        ("enhance-vulkan.comp", "consumer/enhance", {"target": "vulkan", "samplers": True}),
        ("camera.comp", "camera", {"inline": True, "target": "gl"}),
        ("matmul.comp", "matmul", {"device": "Mali-G76", "half": True}),
        ("sum.comp", "sum", {"mediump": True}),
        ("enhance.cl", "consumer/enhance", {"target": "opencl"}),
        ("enhance.wgsl", "consumer/enhance", {"target": "wgsl"}),
        ("prefix_sum.wgsl", "prefix_sum", {"target": "wgsl", "optimize": 0}),
    ],
)
def test_snapshots(examples, name, example, options):
    """After a deliberate change, run with UPDATE_SNAPSHOTS=1 and read the diff."""
    text = str(gs.compile(gs.load(examples / f"{example}.tmpl"), **options))
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_text(text)
    assert text == (SNAPSHOTS / name).read_text()


def test_the_manifest(cli, folder):
    cli("compile", "-", "-o", "out/copy.json", "-O0", "--half", stdin=COPY)
    manifest = json.loads((folder / "out/copy.json").read_text())
    assert (manifest["format"], manifest["target"]) == (1, "gles")
    assert (
        manifest["params"][0].items()
        >= {"name": "N", "type": "int", "value": 8, "inlined": False}.items()
    )
    expected = {
        "name": "a",
        "role": "in",
        "storage": "buffer",
        "element": "f16vec4",
        "size": [8],
        "bytes": 64,
        "clear": False,
    }
    assert manifest["objects"][0].items() >= expected.items()
    expected = {
        "shader": "copy.k.comp",
        "workgroup": [8, 16, 1],
        "groups": [1, 1, 1],
        "bindings": {"a": 0, "b": 1},
    }
    assert manifest["dispatches"][0].items() >= expected.items()
    assert "uniform int N;" in (folder / "out/copy.k.comp").read_text()
    assert "uniform" not in cli("compile", "-", "-p", "N=3", stdin=COPY).stdout


def test_preprocessing_flags(cli, folder):
    (folder / "inc").mkdir()
    (folder / "inc/a.glsl").write_text("#warning careful\nconst int A = X + Y;\n")
    (folder / "k.tmpl").write_text(
        "#include <a.glsl>\nout int o[1]; // c\nkernel k[1] { $o[0] = A$; }"
    )
    flags = ("compile", "k.tmpl", "-Iinc", "-DX", "-D", "Y=-2")
    assert cli(*flags, "-E").stdout.split("\n")[::2] == [
        "const int A = 1 + -2 ;",
        "kernel k[1] { $o[0] = A$; }",
    ]
    assert cli(*flags).stderr.startswith("inc/a.glsl:1:2: warning: careful")
    assert cli(*flags, "-w").stderr == ""
    cli(*flags, "-Werror", "-o", "k.comp", status=1)
    assert not (folder / "k.comp").exists()


def test_depfiles(cli, folder):
    (folder / "a $b#.glsl").write_text("")
    (folder / "k.tmpl").write_text('#include "a $b#.glsl"\n' + COPY)
    (folder / "k.tune.json").write_text('{"format": 1, "results": []}')
    cli("compile", "k.tmpl", "-o", "o t/k.comp", "-MD")
    assert (
        folder / "o t/k.d"
    ).read_text() == "o\\ t/k.comp: k.tmpl \\\n  a\\ $$b\\#.glsl \\\n  k.tune.json\n"
    cli("compile", "k.tmpl", "-o", "out/", "-MD", "-MP", "-MF", "rules", "-MT", "$(X)", "-MT", "y")
    rules = (folder / "rules").read_text()
    assert rules.startswith("$(X) y: k.tmpl")
    assert rules.endswith("\n\na\\ $$b\\#.glsl:\n\nk.tune.json:\n")


def test_depfiles_leave_a_drives_colon_alone():
    assert depfile.escaped(PureWindowsPath(r"C:\my app\k.h"), is_target=True) == r"C:/my\ app/k.h"
    assert depfile.escaped(PureWindowsPath(r"\\host\a b\k.h")) == r"//host/a\ b/k.h"
    assert depfile.escaped(PurePosixPath("C:/k.h")) == r"C\:/k.h"


def test_a_list_of_devices_gives_a_variant_for_each(cli, folder):
    (folder / "k.tmpl").write_text(COPY)
    devices = ["Mali-G76", "ANGLE (ARM, Vulkan 1.3 (Mali-G710 (0xA8)), Mali-G710)", "Adreno 640"]
    cli("compile", "k.tmpl", "-o", "out/", "--vary", f"device={', '.join(devices)}")
    found = [json.loads(path.read_text())["device"] for path in folder.glob("out/*.json")]
    assert sorted(found) == sorted(devices)
    refused = cli("compile", "k.tmpl", "-o", "out/", "--vary", "device=Mali-G76,", status=2)
    assert "spare comma" in refused.stderr


def test_many_files_and_their_errors(cli, folder):
    names = [f"k{number}.tmpl" for number in range(6)]
    for number, name in enumerate(names):
        (folder / name).write_text(COPY.replace("8", str(number + 1)))
    cli("compile", *names, "-o", "out")
    before = listing(folder / "out")
    assert len(before) == 12
    assert len(json.loads(cli("compile", *names, "--json", "--no-validate").stdout)) == 6
    (folder / "k0.tmpl").write_text(COPY.replace("8", "99"))
    (folder / "k2.tmpl").write_text(COPY.replace("$a", "$c"))
    (folder / "k5.tmpl").write_text(COPY.replace("$$;", "$ * 2$;"))
    errors = cli("compile", *names, "-o", "out", status=1).stderr
    assert "k2.tmpl:1:" in errors
    assert "k5.tmpl:1:" in errors
    assert listing(folder / "out") == before


def test_variants_share_equal_shaders(cli, folder):
    (folder / "k.tmpl").write_text(COPY)
    devices = ["--vary", "device=PowerVR Rogue GE8320", "--vary", "device=Adreno (TM) 640"]
    cli(
        "compile",
        "k.tmpl",
        "-o",
        "out/",
        "--vary",
        "storage=buffer,texture",
        "--vary",
        "precision=fp32,half",
        *devices,
    )
    manifests = {path.name: json.loads(path.read_text()) for path in folder.glob("out/*.json")}
    assert len(manifests) == 8
    assert manifests["k.texture.half.adreno-640.json"]["objects"][0]["texture_format"] == "rgba16f"
    named = {manifest["dispatches"][0]["shader"] for manifest in manifests.values()}
    assert named == {path.name for path in folder.glob("out/*.comp")}
    assert len(named) == 4


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["k.tmpl", "d/k.tmpl", "-o", "out/"], 1, "would overwrite another output"),
        (["k.tmpl", "-o", "lib.h"], 1, "would overwrite the input"),
        (["k.tmpl", "-o", "link.comp"], 1, "would overwrite the input"),
        (["k.tmpl", "-o", "k.comp", "-MF", "k.comp"], 1, "would overwrite another output"),
        (["k.tmpl", "-E", "-o", "k.tmpl"], 1, "would overwrite the input"),
        (["two.tmpl", "-o", "k.comp"], 1, "holds one shader, but there are 2"),
        (["k.tmpl", "two.tmpl", "-o", "k.h"], 2, "need a folder"),
        (["k.tmpl", "-o", "k.txt"], 2, "cannot tell what to write"),
        (["k.tmpl", "--vary", "storage=textur", "-o", "out/"], 2, "did you mean 'texture'?"),
    ],
)
def test_outputs_that_are_refused(cli, folder, arguments, status, message):
    (folder / "d").mkdir()
    for name, text in {
        "k.tmpl": '#include "lib.h"\n' + COPY,
        "lib.h": "",
        "d/k.tmpl": COPY,
        "two.tmpl": COPY + "kernel j[1] {}",
    }.items():
        (folder / name).write_text(text)
    (folder / "link.comp").symlink_to("k.tmpl")
    before = listing(folder)
    assert message in cli("compile", *arguments, "--no-validate", status=status).stderr
    assert listing(folder) == before


def test_the_same_bytes_in_any_folder_locale_and_hash_seed(tmp_path, examples):
    results = []
    for seed, locale in (("1", "C"), ("2", "de_DE.UTF-8")):
        shutil.copytree(examples, place := tmp_path / seed)
        environment = os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": locale}
        kernels = [path.name for path in sorted(place.glob("*.tmpl"))]
        for arguments in ([*kernels, "-o", "out/"], ["consumer/enhance.tmpl", "-o", "out/e.h"]):
            command = [
                sys.executable,
                "-m",
                "shaderc_tool",
                "compile",
                "-MD",
                "--no-validate",
                *arguments,
            ]
            subprocess.run(command, cwd=place, env=environment, check=True)
        results.append(listing(place / "out"))
    assert results[0] == results[1]
    assert not any(str(tmp_path).encode() in content for content in results[0].values())


@pytest.mark.parametrize("kill", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_compile_leaves_no_partial_output(folder, kill):
    """A pipe in place of the depfile holds the compile in mid-write."""
    (folder / "k.tmpl").write_text(COPY)
    (folder / "k.k.comp").write_text("earlier")
    os.mkfifo("k.d")
    command = [sys.executable, "-m", "shaderc_tool", "compile", "k.tmpl", "-o", "k.json", "-MD"]
    with subprocess.Popen(command) as process:
        while not list(folder.glob(".gpushade-*")):
            assert process.poll() is None
        process.send_signal(kill)
        # Python handles a signal that came just before a blocking open only once that returns.
        reader = os.open("k.d", os.O_RDONLY | os.O_NONBLOCK)
    os.close(reader)
    assert (folder / "k.k.comp").read_text() == "earlier"
    assert not (folder / "k.json").exists()
    assert kill == signal.SIGKILL or not list(folder.glob(".gpushade-*"))


def test_text_stays_text_in_c():
    assert c_text.string('a"\\\n??/é*/') == r'"a\"\\\n?\?/\303\251*/"'
    assert max(map(len, c_text.pieces("x" * 9000))) < 4095
