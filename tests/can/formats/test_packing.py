import bz2
import gzip
import lzma
import tarfile
import zipfile

import pytest

import axlewatch
from axlewatch import Frames, InputError, LogReader, read_frames
from axlewatch.core.packing import zstd
from log_formats import written
from support import read_with_notices, rows, write_log


def archive(kind, path, *members):
    if kind == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            for number, member in enumerate(members):
                packed.write(member, f"{number}.log")
    else:
        with tarfile.open(path, "w:gz") as packed:
            for number, member in enumerate(members):
                packed.add(member, f"{number}.log")
    return path


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstd])
def test_compression_is_recognised_by_content(drive, drive_log, tmp_path, codec):
    (path := tmp_path / "plain-looking.txt").write_bytes(codec.compress(drive_log.read_bytes()))
    assert rows(read_frames(path)) == rows(drive)


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_holds_any_number_of_logs(drive, drive_log, tmp_path, kind):
    assert rows(read_frames(archive(kind, tmp_path / "one", drive_log))) == rows(drive)
    assert rows(read_frames(archive(kind, tmp_path / "two", drive_log, drive_log))) == 2 * rows(drive)


def test_a_cut_gzip_gives_its_whole_frames_and_a_notice(drive, drive_log, tmp_path):
    packed = gzip.compress(drive_log.read_bytes())
    (path := tmp_path / "cut.gz").write_bytes(packed[: len(packed) // 2])
    reader = LogReader(path)
    frames = Frames.join(list(reader))
    assert len(frames) > 0.4 * len(drive)
    assert rows(frames) == rows(drive[: len(frames)])
    assert "cut short" in reader.notices[0]


@pytest.mark.parametrize("name", ["blf", "mf4", "parquet", "pcapng"])
def test_binary_formats_can_be_packed_too(drive, tmp_path, name):
    log = written(name, drive[:300], tmp_path)
    nested = archive("tar", tmp_path / "outer", archive("zip", tmp_path / "inner", log))
    assert rows(read_frames(nested)) == rows(read_frames(log))


def test_a_folder_is_read_in_order_and_other_files_are_named(drive, tmp_path):
    (tmp_path / "later").mkdir()
    write_log(drive[100:200], tmp_path / "later" / "a")
    write_log(drive[:100], tmp_path / "first")
    (tmp_path / "notes.txt").write_text("Driven on Monday.\n")
    frames, [notice] = read_with_notices(tmp_path)
    assert frames == rows(drive[:200])
    assert notice.startswith(f"skipped {tmp_path / 'notes.txt'}")


def test_the_labels_that_inject_writes_are_no_log(drive, tmp_path):
    injected = axlewatch.inject(drive, tmp_path / "attacked.log", attack="fabrication")
    frames, [notice] = read_with_notices(tmp_path)
    assert (frames, notice.startswith(f"skipped {tmp_path / 'attacked.log.labels.csv'}")) == (
        rows(injected.frames),
        True,
    )


def test_bombs_are_refused(tmp_path):
    line, path = b"(1.0) can0 123#00\n", tmp_path / "bomb"
    path.write_bytes(zstd.compress(line + b"\n" * (1 << 28)))
    with pytest.raises(InputError, match="unpack past the limit of 500 times"):
        read_frames(path)
    for _ in range(5):
        line = gzip.compress(line)
    path.write_bytes(line)
    with pytest.raises(InputError, match="limit of 4 levels"):
        read_frames(path)


def test_a_cut_tar_gives_its_whole_frames_and_a_cut_zip_an_error(drive, drive_log, tmp_path):
    for kind in ("tar", "zip"):
        path = archive(kind, tmp_path / kind, drive_log)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, notices = read_with_notices(tmp_path / "tar")
    assert len(frames) > 0.4 * len(drive)
    assert frames == rows(drive[: len(frames)])
    assert "cut short" in notices[0]
    with pytest.raises(InputError, match="cut, damaged or encrypted zip"):
        read_frames(tmp_path / "zip")


def test_a_zip_member_without_a_name(drive, drive_log, tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive, archive.open(zipfile.ZipInfo(""), "w") as member:
        member.write(drive_log.read_bytes())
    assert read_with_notices(tmp_path / "logs.zip") == (rows(drive), [])
