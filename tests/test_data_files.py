"""Nothing is narrowed in silence, on the way in or out."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageCms

import shaderc_tool as gs

COPY = """param int W; param int H; in {0} src[W, H]; out {0} dst[W, H];
kernel k[W, H] {{ $dst[gid.xy] = $src[gid.xy]$$; }}"""
FLOATS = {1: "float", 2: "vec2", 3: "vec3", 4: "vec4"}
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
COLOURS = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]


@pytest.fixture
def copy(cli, folder):
    """Copies a file through a kernel, and gives what was printed on standard error."""

    def run(source, element, destination="out.npy", *arguments, status=0):
        (folder / "k.tmpl").write_text(COPY.format(element))
        files = "-i", f"src={source}", "-o", f"dst={destination}"
        return cli("run", "--no-validate", *files, *arguments, status=status).stderr

    return run


def save_png16(path, pixels):
    """By hand, so that no library is checked against itself."""

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    height, width, channels = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBBBBB", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels.astype(">u2")))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def save_tiff(path, pixels, **options):
    channels = np.atleast_3d(pixels).shape[2]
    alpha = ["unassalpha"] if channels in (2, 4) else None
    photometric = "rgb" if channels > 2 else "minisblack"
    tifffile.imwrite(path, pixels, photometric=photometric, extrasamples=alpha, **options)


def load(path):
    if path.suffix == ".tif":
        return tifffile.imread(path)
    return pyvips.Image.new_from_buffer(path.read_bytes(), "").numpy()


def deep_pixels(rng, channels):
    return rng.integers(0, 65536, (3, 5, channels), np.uint16).squeeze()


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("channels", FLOATS)
@pytest.mark.parametrize(("name", "save"), [("a [é].png", save_png16), ("a.tif", save_tiff)])
def test_sixteen_bits_are_read_and_written_whole(copy, folder, rng, channels, name, save):
    pixels, path = deep_pixels(rng, channels), folder / name
    save(path, pixels)
    assert "note" not in copy(name, FLOATS[channels], "out.png")
    assert_same(load(folder / "out.png"), pixels)
    output = folder / f"out{path.suffix}"
    copy(name, f"uvec{channels}" if channels > 1 else "uint", output)
    assert_same(load(output), pixels)


@pytest.mark.parametrize("channels", FLOATS)
def test_a_tiff_holds_floats(copy, folder, rng, channels):
    pixels = rng.normal(0, 1000, (3, 5, channels)).astype(np.float32).squeeze()
    save_tiff("a.tif", pixels)
    copy("a.tif", FLOATS[channels], "out.tif", "--expect", "dst=a.tif")
    assert_same(tifffile.imread("out.tif"), pixels)
    copy("a.tif", FLOATS[channels], "out.tif", "--half", "--rtol", "0")
    assert_same(tifffile.imread("out.tif"), pixels.astype(np.float16).astype(np.float32))


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("int", "i4"), ("uint", "u4"), ("int16_t", "i2"), ("int8_t", "i1"), ("uint8_t", "u1")],
)
def test_a_tiff_holds_every_integer(copy, element, dtype):
    pixels = np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max, 7]], dtype)
    save_tiff("a.tif", pixels)
    copy("a.tif", element, "out.tif")
    assert_same(tifffile.imread("out.tif"), pixels)


def test_integers_that_a_format_cannot_hold_are_refused(copy, folder):
    np.save("a.npy", [[-1, 300]])
    assert "holds -1 to 300, too much for 'out.png'" in copy("a.npy", "int", "out.png", status=1)
    np.save("a.npy", [[1, 300]])
    assert "too much for 'out.jpg'" in copy("a.npy", "int", "out.jpg", status=1)
    copy("a.npy", "int", "out.png")
    assert_same(load(folder / "out.png"), np.uint16([[1, 300]]))


@pytest.mark.parametrize("suffix", ["ico", "icns"])
def test_an_icon_is_never_rescaled(copy, folder, suffix):
    np.save("a.npy", np.zeros((20, 300)))
    assert "cannot be 300 by 20 pixels" in copy("a.npy", "float", f"out.{suffix}", status=1)
    assert not (folder / f"out.{suffix}").exists()


def test_the_deepest_input_decides(cli, folder):
    (folder / "k.tmpl").write_text("""in float a[2, 1]; in float b[2, 1]; out float c[2, 1];
    kernel k[2] { $c[gid.x] = $a[gid.x]$ * $b[gid.x]$$; }""")
    Image.fromarray(np.uint8([[255, 0]])).save("8.png")
    save_png16(folder / "16.png", np.uint16([[1000, 77]]))
    for second, expected in ("16.png", np.uint16([[1000, 0]])), ("8.png", np.uint8([[255, 0]])):
        cli("run", "--no-validate", "-i", "a=8.png", "-i", f"b={second}", "-o", "c=c.png")
        assert_same(load(folder / "c.png"), expected)


def test_what_a_format_cannot_keep_is_told(copy, folder):
    np.save("a.npy", [[-0.5, 0.2, 1.0001, 7, np.nan]])
    assert "3 of 5 values are not in 0 to 1" in copy("a.npy", "float", "out.png")
    assert_same(load(folder / "out.png"), np.uint8([[0, 51, 255, 255, 0]]))
    save_png16(folder / "a.png", np.full((2, 2, 4), 999))
    notes = copy("a.png", "vec4", "out.jpg")
    assert "it has 8 bits a sample, fewer than an input" in notes
    assert "it has no alpha" in notes


@pytest.mark.parametrize("suffix", ["png", "tif", "webp", "bmp", "ppm", "tga", "ico"])
def test_eight_bit_colour_survives(copy, rng, suffix):
    pixels = rng.integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).save("a.png")
    assert "note" not in copy("a.png", "unorm8vec4", f"out.{suffix}")
    with Image.open(f"out.{suffix}") as image:
        assert_same(np.asarray(image.convert("RGB")), pixels)


@pytest.mark.parametrize("output", ["out.png", "out.tif", "out.jpg", "out.webp"])
@pytest.mark.parametrize("source", ["8.jpg", "16.tif"])
def test_the_colour_profile_is_carried_over(copy, folder, rng, source, output):
    Image.new("RGB", (3, 2)).save("8.jpg", icc_profile=PROFILE)
    save_tiff("16.tif", deep_pixels(rng, 3), extratags=[(34675, 7, len(PROFILE), PROFILE)])
    copy(source, "vec4", output)
    image = pyvips.Image.new_from_buffer((folder / output).read_bytes(), "")
    assert image.get("icc-profile-data") == PROFILE


def test_a_grey_output_gets_no_rgb_profile(copy):
    Image.new("RGB", (3, 2)).save("a.png", icc_profile=PROFILE)
    copy("a.png", "float", "out.png")
    with Image.open("out.png") as image:
        assert not image.info.get("icc_profile")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_images_are_turned_upright(copy, dtype, orientation, turns):
    pixels, exif = np.arange(6, dtype=dtype).reshape(2, 3), Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save("a.png", exif=exif)
    save_tiff("a.tif", pixels, extratags=[(274, 3, 1, orientation)])
    for name in "a.png", "a.tif":
        copy(name, "uint")
        assert np.load("out.npy").tolist() == np.rot90(pixels, turns).tolist(), name


def test_deep_images_fit_any_number_of_components(copy, folder):
    save_png16(folder / "a.png", np.uint16([[[1000, 77]]]))
    copy("a.png", "u16vec4")
    assert np.load("out.npy").tolist() == [[[1000, 1000, 1000, 77]]]
    save_tiff("a.tif", np.float32([[[0.5, 0.25, 0]]]))
    copy("a.tif", "vec2")
    np.testing.assert_allclose(np.load("out.npy"), [[[0.299 * 0.5 + 0.587 * 0.25, 1]]], 1e-6)


def test_deep_netpbm(copy, folder):
    (folder / "a.ppm").write_bytes(b"P6 1 1 4095\n" + struct.pack(">3H", 1000, 200, 4095))
    copy("a.ppm", "u16vec3")
    assert np.load("out.npy").tolist() == [[[1000, 200, 4095]]]
    copy("a.ppm", "vec3")
    np.testing.assert_allclose(np.load("out.npy"), [[[1000 / 4095, 200 / 4095, 1]]], 1e-6)
    grey = b"P5\n2 1\n65535\n" + struct.pack(">2H", 1000, 77)
    (folder / "a.pgm").write_bytes(grey)
    assert "note" not in copy("a.pgm", "float", "out.pgm")
    assert (folder / "out.pgm").read_bytes() == grey


def test_deep_colour_that_cannot_be_read_whole_is_refused(copy, folder):
    (folder / "a.ppm").write_text("P3 1 1 65535\n1000 200 4095\n")
    Image.new("RGB", (2, 2)).save("a.sgi", bpc=2)
    Image.new("RGB", (2, 2)).save("a.j2k")
    copy("a.j2k", "vec3")
    content = bytearray((folder / "a.j2k").read_bytes())
    content[42:51:3] = 15, 15, 15
    (folder / "a.j2k").write_bytes(content)
    for name in "a.ppm", "a.sgi", "a.j2k":
        assert "save it as PNG or TIFF" in copy(name, "vec3", status=1)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif", "bmp"])
def test_a_palette_image_gives_integer_cells_its_indices(copy, suffix):
    labels = Image.fromarray(np.uint8([[3, 1, 2, 0]]))
    labels.putpalette(COLOURS)
    labels.save(name := f"a.{suffix}", optimize=False)
    copy(name, "int")
    assert np.load("out.npy").tolist() == [[3, 1, 2, 0]]
    copy(name, "int", f"out.{suffix}", "--expect", f"dst={name}")
    with Image.open(f"out.{suffix}") as image:
        assert (np.asarray(image).tolist(), image.getpalette()[:12]) == ([[3, 1, 2, 0]], COLOURS)
    copy(name, "u8vec3")
    assert np.load("out.npy")[0, :2].tolist() == [[128, 128, 0], [128, 0, 0]]


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp", "float.tif"])
def test_several_pages_are_refused(copy, name):
    first, *others = (Image.new("RGB", (2, 2), colour) for colour in ("red", "green", "blue"))
    first.save(name, save_all=True, append_images=others)
    tifffile.imwrite("float.tif", np.ones((3, 2, 2, 3), np.float32), photometric="rgb")
    assert f"'{name}' for 'src': it has 3 pages" in copy(name, "vec3", status=1)


def test_a_cameras_preview_is_no_page(copy):
    photo, preview = Image.new("L", (8, 8), 200), Image.new("L", (4, 4))
    photo.save("a.jpg", "MPO", save_all=True, append_images=[preview])
    copy("a.jpg", "uint8_t")
    assert_same(np.load("out.npy"), np.asarray(photo))


def test_deep_files_that_do_not_fit_or_are_damaged(copy, folder, rng):
    tifffile.imwrite(
        "a.tif", np.ones((2, 2, 5), "u2"), photometric="minisblack", planarconfig="contig"
    )
    assert "it has 5 channels" in copy("a.tif", "vec4", status=1)
    save_tiff("a.tif", np.ones((2, 2)))
    assert "more than 32 bits" in copy("a.tif", "float", status=1)
    for name, save in ("a.png", save_png16), ("a.tif", save_tiff):
        save(path := folder / name, rng.integers(0, 65536, (64, 64, 3), np.uint16))
        path.write_bytes(path.read_bytes()[:9000])
        assert f"cannot read '{name}'" in copy(name, "vec3", status=1)


def test_expect_compares_at_the_files_depth(copy, folder):
    pixels = np.uint16([[1000, 60000, 65534]])
    save_png16(folder / "a.png", pixels)
    for steps, status in (1, 0), (-1, 0), (-2, 1):
        save_png16(folder / "b.png", pixels.astype(int) + np.array([0, steps, steps]))
        copy("a.png", "float", "out.npy", "--expect", "dst=b.png", status=status)
    save_tiff("a.tif", np.float32([[1234.5, 0.5]]))
    for wrong in [1, 0.5], [1234.5, 0.501]:
        save_tiff("b.tif", np.float32([wrong]))
        assert "1 of 2" in copy("a.tif", "float", "out.npy", "--expect", "dst=b.tif", status=1)


def test_an_unknown_type_lists_the_known_ones(copy, cli, folder):
    known = "the known types are .npy, .bin, and images: .png, .tif"
    (folder / "a.csv").write_text("1,2\n")
    np.save("a.npy", np.ones((1, 2)))
    assert known in copy("a.csv", "float", status=1)
    assert known in copy("a.npy", "float", "out.csv", status=1)
    (folder / "k.tmpl").write_text("inout float a[2]; kernel k[2] { $a[gid.x] += 1.0$; }")
    assert known in cli("run", "-i", "a=a.csv", status=1).stderr


def test_arrays_need_no_imaging_library(folder):
    (folder / "k.tmpl").write_text(COPY.format("float"))
    np.save("a.npy", np.ones((1, 2)))
    script = "import sys; sys.modules.update(PIL=None, pyvips=None); from shaderc_tool.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "run", "-i", "src=a.npy", "-o", "dst=b.npy"], check=True
    )
    assert np.load("b.npy").tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("value", "element", "flags"),
    [
        (1e39, "float", []),
        (-9e4, "float16_t", []),
        (9e4, "float", ["--half"]),
        (200.0, "unorm8", []),
        (-0.1, "unorm8", []),
        (np.nan, "unorm8", []),
    ],
)
def test_values_that_the_element_cannot_hold_are_refused(copy, gl, value, element, flags):
    np.save("a.npy", array := np.array([[0.5, value]]))
    assert f"{value} at index [0, 1] of 'src' does not fit" in copy(
        "a.npy", element, "out.npy", *flags, status=1
    )
    prepared = gl.prepare(
        gs.loads(COPY.format(element)), {"src": array}, half=bool(flags), validate=False
    )
    for upload in lambda: prepared.run({"src": array}), lambda: prepared.array("src").write(array):
        with pytest.raises(gs.DataError, match="does not fit"):
            upload()


def test_rounding_and_infinity_are_no_overflow(gl):
    def through(element, values):
        return gl.run(gs.loads(COPY.format(element)), {"src": [values]}, validate=False)["dst"][
            0
        ].tolist()

    assert through("float16_t", [65519.0, -np.inf, 1e-30]) == [65504, -np.inf, 0]
    assert through("unorm8", [-1e-4, 0.2, 1.0001]) == [0, 51, 255]
    assert gl.array([np.inf, 1.0]).read().tolist() == [np.inf, 1]
    for values in [1e39], [2**31]:
        with pytest.raises(gs.DataError, match="does not fit"):
            gl.array(values)


@pytest.mark.parametrize("value", [1e39, "-1e39", "1e999", 10**400])
def test_parameters_that_overflow_are_refused(value):
    program = gs.loads("param float g; out float a[1]; kernel k[1] { $a[0] = g$; }")
    with pytest.raises(gs.DataError, match="cannot hold"):
        gs.compile(program, params={"g": value}, validate=False)


@pytest.mark.parametrize(
    ("declaration", "half"),
    [
        ("out float a[2] = 1e39;", False),
        ("const float BIG = 1e30; out float a[2] = -BIG * BIG;", False),
        ("param vec2 g = vec2(1.0, 1e39); out float a[2];", False),
        ("out float16_t a[2] = 9e4;", False),
        ("out float a[2] = -9e4;", True),
    ],
)
def test_clears_and_defaults_that_overflow_are_refused(declaration, half):
    with pytest.raises(gs.CompileError, match="does not fit"):
        gs.compile(
            gs.loads(declaration + "kernel k[1] { $a[0] = 1.0$; }"), half=half, validate=False
        )


@pytest.mark.parametrize(
    ("value", "half", "expected"),
    [("9e4", False, 9e4), ("-INF", True, -np.inf), ("uintBitsToFloat(0x7f800000u)", False, np.inf)],
)
def test_clears_that_fit(run, value, half, expected):
    text = f"const float INF = 1.0 / 0.0; out float a[2] = {value}; kernel k[1] {{ $a[0] = 1.0$; }}"
    assert run(text, half=half)["a"].tolist() == [1, expected]


@pytest.mark.parametrize("number", ["NaN", "Infinity", "true", '"1"'])
def test_a_format_that_is_no_whole_number_asks_for_no_upgrade(folder, number):
    (folder / "p.json").write_text(f'{{"format": {number}, "limits": {{}}}}')
    with pytest.raises(gs.DeviceError, match=f'no "format" number, such as 1, but {number}'):
        gs.profile("p.json")
