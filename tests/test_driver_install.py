"""`gpushade stats --install` when things go wrong. `make test-phones` runs it when they do not."""

import pytest

from shaderc_tool.phones import debian, drivers, install


@pytest.fixture
def target(folder, monkeypatch):
    monkeypatch.setenv("GPUSHADE_DRIVERS", "drivers")
    return folder / "drivers"


def test_a_mirror_with_no_signature_is_refused(cli, tmp_path, target, monkeypatch):
    for suite in ("trixie", "trixie-backports"):
        (release := tmp_path / "mirror" / "dists" / suite / "Release").parent.mkdir(parents=True)
        release.write_text(f"Suite: {suite}\nComponents: main\nArchitectures: amd64 arm64\n")
    (tmp_path / "keys.gpg").touch()
    monkeypatch.setattr(debian, "trusted_keyring", lambda *_: tmp_path / "keys.gpg")
    monkeypatch.setenv("LC_ALL", "C")
    result = cli("stats", "--install", "--mirror", f"file:{tmp_path}/mirror", status=1)
    assert "is not signed" in result.stderr
    assert not drivers.is_filled(target)


def test_an_interrupted_download_starts_again(cli, target, monkeypatch):
    def fill(folder, *_):
        (folder / "arm64").mkdir()  # which fails if the last attempt's is still there
        assert not drivers.is_filled(folder)
        if interruptions:
            raise interruptions.pop()

    interruptions = [KeyboardInterrupt]
    monkeypatch.setattr(install, "_fill", fill)
    cli("stats", "--install", status=1)
    assert not drivers.is_filled(target)
    (target / "arm64").mkdir()  # as a kill leaves it
    for _ in range(2):
        assert str(target) in cli("stats", "--install").stderr
        assert drivers.is_filled(target)


def test_a_folder_with_other_files_is_left_alone(cli, target):
    (target / "arm64").mkdir(parents=True)
    assert "holds other files" in cli("stats", "--install", status=2).stderr
    assert [path.name for path in target.iterdir()] == ["arm64"]


def test_a_damaged_folder_is_named(cli, target, examples):
    target.mkdir()
    (target / drivers.STAMP).touch()
    printed = cli("stats", examples / "relu.tmpl", "--device", "Mali-G76", status=1).stderr
    assert f"remove '{target}'" in printed
