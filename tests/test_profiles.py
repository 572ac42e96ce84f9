import csv
import json

import pytest

import shaderc_tool as gs


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def test_reference_renderers(reference_data):
    rows = table(reference_data / "renderers.tsv")
    assert len(rows) == 193
    for row in rows:
        profile = gs.Profile.named(row["renderer"])
        assert profile.vendor == row["vendor"], row
        if row["vendor"] in ("arm", "qualcomm"):
            assert (profile.model or "") == row["model"], row


def test_no_known_device_reports_less_than_its_profile(reference_data):
    columns = {
        "max_invocations": "max_wg_invocations",
        "max_storage_block_bytes": "max_ssbo_size_bytes",
    }
    rows = table(reference_data / "device_limits.tsv")
    assert len(rows) == 23
    for row in rows:
        for limit, column in columns.items():
            assert gs.profile(row["device"]).limit(limit) <= int(row[column])
            assert "lowest known" in gs.profile(row["device"]).limits[limit].source


@pytest.mark.parametrize(
    ("renderer", "identity"),
    [
        ("Adreno (TM) 130", ("qualcomm", "Adreno", "130", "1xx")),
        ("Adreno (TM) 950", ("qualcomm", "Adreno", "950", "9xx")),
        ("D3D12 (Qualcomm(R) Adreno(TM) X2-90 GPU)", ("qualcomm", "Adreno", "X2-90", "X2")),
        ("Immortalis-G925", ("arm", "Mali", "G925", "5th Gen")),
        ("Mali-G1-Ultra MC12", ("arm", "Mali", "G1", "5th Gen")),
        ("virgl (Mali-T860 (Panfrost))", ("arm", "Mali", "T860", "Midgard")),
        ("PowerVR D-Series DXT-48-1536", ("imagination", "PowerVR", "DXT-48-1536", "D-Series")),
        ("NVIDIA H100 80GB HBM3/PCIe/SSE2", ("nvidia", "Tesla", "H100", "H series")),
        ("NVIDIA GeForce RTX 6090", ("nvidia", "GeForce", "RTX 6090", "60 series")),
        ("AMD Radeon RX 9070 XT", ("amd", "Radeon", "RX 9070 XT", "9000 series")),
        ("Intel(R) Arc(TM) B580 Graphics", ("intel", "Arc", "B580", "B-Series")),
        ("Apple M7 Max", ("apple", "Apple GPU", "M7 MAX", "M7")),
        ("zink (llvmpipe (LLVM 19, 256 bits))", ("software", "llvmpipe", None, None)),
        ("Malicious Normalizer 3000", ("unknown", None, None, None)),
    ],
)
def test_identity(renderer, identity):
    assert gs.profile(renderer).identity == identity


def kernel(declarations="", head="[1]", body=""):
    return f"{declarations} kernel k{head} {{ {body} }}"


def reading(count, storage):
    names = [f"a{i}" for i in range(count)]
    declarations = "".join(f"in {storage} float {name}[1];" for name in names)
    return kernel(
        declarations, body="float s = " + " + ".join(f"${name}[0]$" for name in names) + ";"
    )


@pytest.mark.parametrize(
    ("text", "options", "asked", "limit"),
    [
        (kernel(head="[1] workgroup(16, 16)"), {}, 256, 128),
        (kernel(head="[1] workgroup(1, 1, 128)"), {}, 128, 64),
        (kernel(head="[1, 70000] workgroup(1)"), {}, 70000, 65535),
        (kernel("shared vec3 s[1025];", "[1] workgroup(1)", "s[0].x = 1.0;"), {}, 16400, 16384),
        (kernel("in vec4 a[4096, 4096];"), {}, 2**28, 2**27),
        (kernel("in buffer float a[65536, 65536];"), {}, 2**34, 2**27),
        (kernel("in texture vec4 a[2049];"), {}, 2049, 2048),
        (kernel("in texture vec4 a[1, 1, 257];"), {}, 257, 256),
        (kernel("param vec4 p[257];", body="vec4 v = p[gid.x];"), {}, 1028, 1024),
        (reading(5, "buffer"), {}, 5, 4),
        (reading(5, "texture"), {}, 5, 4),
        (reading(17, "texture"), {"samplers": True}, 17, 16),
        (reading(5, "buffer").replace("buffer", "texture", 2), {}, 5, 4),
    ],
)
def test_every_limit_is_checked(text, options, asked, limit):
    pattern = rf"(?s)is {asked}, over the limit of {limit}: max_\w+ from the OpenGL ES 3.1 minimum.*help: "
    with pytest.raises(gs.LimitError, match=pattern):
        gs.compile(gs.loads(text), validate=False, optimize=0, **options)


def test_the_manifest_says_how_far_sizes_may_grow():
    program = gs.loads(
        kernel("param int W = 64; param int H; in vec4 a[W, H]; in texture vec4 b[H];")
    )
    manifest = gs.manifest(gs.compile(program, validate=False))
    assert [(p["value"], p["max"]) for p in manifest["params"]] == [(64, 2**23), (None, 2048)]
    assert (manifest["objects"][0]["size"], manifest["objects"][0]["bytes"]) == ([64, None], None)
    assert ("W * H * 16", 2**27) in [(c["formula"], c["max"]) for c in manifest["constraints"]]


@pytest.mark.parametrize(
    ("device", "half", "expected"),
    [
        ("Adreno (TM) 640", False, ["texture", "buffer", "buffer"]),
        ("Adreno (TM) 640", True, ["texture", "texture", "texture"]),
        ("Adreno (TM) 630", False, ["texture", "texture", "texture"]),
        ("Mali-G76", True, ["buffer", "buffer", "buffer"]),
    ],
)
def test_storage_auto_follows_the_quirks(examples, device, half, expected):
    plan = gs.compile(
        gs.load(examples / "blur.tmpl"), device=device, storage="auto", half=half, validate=False
    )
    assert [layout.storage for layout in plan.resources] == expected


def test_mali_gets_no_readonly_buffers(examples):
    program = gs.load(examples / "sobel.tmpl")
    assert "readonly" not in str(gs.compile(program, device="Mali-G76"))
    assert "readonly" in str(gs.compile(program, device="PowerVR Rogue GE8320"))


def test_live_profiles(cli, gl):
    assert gl.profile.renderer in cli("devices").stdout
    listed = {entry.pop("device"): entry for entry in json.loads(cli("devices", "--json").stdout)}
    assert listed[gl.name] == json.loads(cli("profile", gl.name, "--json").stdout)
    assert "GL_ARB_compute_shader" in listed[gl.name]["extensions"]
    minimum = gs.profile(None, "gl")
    assert all(gl.profile.limit(name) >= minimum.limit(name) for name in minimum.limits)


def test_a_saved_profile_is_a_device(cli, folder):
    (folder / "k.tmpl").write_text(kernel(head="[1] workgroup(256)"))
    saved = json.loads(cli("profile", "Mali-G76", "--json").stdout)
    assert (saved["vendor"], saved["model"]) == ("arm", "G76")
    (folder / "phone.json").write_text(json.dumps(saved))
    assert gs.profile("phone.json").to_json() == saved
    assert (
        "from the profile phone.json"
        in cli("compile", "k.tmpl", "--device", "phone.json", status=1).stderr
    )
    saved["limits"] |= {"max_invocations": 384, "max_group_size_x": 384}
    (folder / "phone.json").write_text(json.dumps(saved), encoding="utf-16")
    cli("compile", "k.tmpl", "--device", "phone.json")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[]", 'no "format"'),
        ('{"format": 2}', "upgrade gpushade"),
        ('{"format": 1}', 'no "limits"'),
        ('{"format": 1, "limits": {"max_invocation": 4}}', "did you mean 'max_invocations'?"),
        ('{"format": 1, "limits": {"max_invocations": 0}}', "a whole number from 1"),
        ('{"format": 1, "limits": {}, "quirks": []}', '"quirks" cannot be []'),
        ('{"format": 1, "limits": {}, "target": "vulkan"}', "did you mean 'targets'?"),
        ('{"format": 1, "limits": {}, "capabilities": {"feature": []}}', "mean 'features'?"),
    ],
)
def test_damaged_profiles(cli, folder, text, message):
    (folder / "p.json").write_text(text)
    assert message in cli("profile", "p.json", status=1).stderr


def test_a_profile_may_have_notes_and_whole_numbers_with_a_point(folder):
    edited = {"api": "vulkan", "note": "my phone", "capabilities": {"subgroup_sizes": [8.0, 16.0]}}
    (folder / "p.json").write_text(json.dumps({"format": 1, "limits": {}, **edited}))
    assert gs.profile("p.json").capabilities.subgroup_sizes == (8, 16)


@pytest.mark.parametrize(
    ("renderer", "quirk"),
    [
        ("llvmpipe", "max_branch_depth"),
        ("PoCL", "barriers_around_branches"),
        ("PoCL", "no_half_scalar_images"),
        ("NVIDIA H100", "overlooks_wrapping"),
        ("V3D 4.2", "no_precise"),
        ("Adreno 530", "no_single_layer_arrays"),
    ],
)
def test_a_saved_profile_keeps_a_workaround_unless_it_is_zero(folder, renderer, quirk):
    for quirks, expected in ({}, gs.profile(renderer).quirk(quirk)), ({quirk: 0}, 0):
        document = {"format": 1, "renderer": renderer, "limits": {}, "quirks": quirks}
        (folder / "p.json").write_text(json.dumps(document))
        assert gs.profile("p.json").quirk(quirk) == expected
    assert gs.profile(renderer).quirk(quirk)


def test_an_unknown_device_gets_the_minimum_and_a_warning(cli, examples):
    arguments = ("compile", examples / "sobel.tmpl", "--no-validate", "--device", "Acme 9")
    result = cli(*arguments)
    assert "warning: unknown device 'Acme 9'" in result.stderr
    assert result.stdout == cli(*arguments[:3]).stdout
    assert cli(*arguments, "-w").stderr == ""
    assert cli(*arguments, "-Werror", status=1).stdout == ""


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        (("NVIDIA", " geforce "), ("nvidia", "GeForce")),
        (("Arm.", "MALI"), ("arm", "Mali")),
        (("Acme", None), ("Acme", None)),
    ],
)
def test_a_vendor_and_family_as_people_type_them(tmp_path, typed, read):
    path = tmp_path / "device.json"
    path.write_text(json.dumps({"format": 1, "limits": {}, "vendor": typed[0], "family": typed[1]}))
    assert gs.profile(path).identity[:2] == read
