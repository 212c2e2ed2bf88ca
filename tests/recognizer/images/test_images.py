import io
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pypdfium2
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from recognizer.images import sizes
from recognizer.images.loading import check_image, load_grey, scans_of
from synthgen.common.errors import UserError

GREY = np.full((32, 80), 255, np.uint8)
GREY[8:16, 8:48] = 0
GREY[16:24, 56:64] = 96
PLAIN = Image.fromarray(GREY)
RGB = np.dstack([GREY] * 3)


def encoded(image, format, **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def tiff(*frames, **options):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for frame in frames:
            writer.write(frame, metadata=None, **options)
    return buffer.getvalue()


def heic(image, **options):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, quality=-1, **options)
    return buffer.getvalue()


def with_hot_pixel(pixels):
    pixels[0, 0] = 65535
    return pixels


def on_clear_ground(ink):
    return np.dstack([np.full_like(RGB, ink), 255 - GREY])


def difference(image):
    assert (image.dtype, image.shape) == (np.uint8, GREY.shape)
    return np.abs(image.astype(int) - GREY).max()


FILES = {
    "plain": encoded(PLAIN, "PNG"),
    "black on clear": encoded(Image.fromarray(on_clear_ground(0)), "PNG"),
    "white on clear": encoded(Image.fromarray(on_clear_ground(255)), "PNG"),
    "grey with alpha": encoded(Image.fromarray(on_clear_ground(0)).convert("LA"), "PNG"),
    "clear palette entry": encoded(Image.fromarray(np.where(GREY == 255, 1, GREY)).convert("P"), "PNG", transparency=1),
    "16-bit TIFF": encoded(Image.fromarray(GREY.astype(np.uint16) * 257), "TIFF"),
    "big-endian TIFF": encoded(Image.fromarray((GREY.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
    "12 bits in 16": encoded(Image.fromarray(GREY.astype(np.uint16) * 16), "PNG"),
    "float TIFF": encoded(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "CMYK JPEG": encoded(PLAIN.convert("CMYK"), "JPEG", quality=98),
    "Lab TIFF": encoded(Image.merge("LAB", [PLAIN, *[Image.new("L", PLAIN.size, 128)] * 2]), "TIFF"),
    "palette GIF": encoded(PLAIN.convert("RGB").quantize(4), "GIF"),
    "WebP": encoded(PLAIN, "WEBP", lossless=True),
    "JPEG 2000": encoded(PLAIN, "JPEG2000"),
    "10 bits with a hot pixel": tiff(with_hot_pixel(GREY.astype(np.uint16) * 4)),
    "16-bit planes": tiff(RGB.transpose(2, 0, 1).astype(np.uint16) * 257, photometric="rgb", planarconfig="separate"),
    "10-bit colour TIFF": cv2.imencode(".tif", RGB.astype(np.uint16) * 4)[1].tobytes(),
    "12-bit colour PNG": cv2.imencode(".png", RGB.astype(np.uint16) * 16)[1].tobytes(),
    "AVIF": encoded(PLAIN, "AVIF", quality=100),
    "HEIC": heic(PLAIN),
    "BMP": encoded(PLAIN, "BMP"),
}
ARRAYS = {
    "rgb": RGB,
    "rgba": on_clear_ground(0),
    "one channel": GREY[..., None],
    "channels first": RGB.transpose(2, 0, 1) / 255,
    "floats to 1": GREY / 255,
    "floats to 255": GREY.astype(np.float32),
    "floats around 0": GREY / 127.5 - 1,
    "int64": GREY.astype(np.int64),
    "uint16": RGB.astype(np.uint16) * 257,
    "column-major": np.asfortranarray(GREY),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_plain_grey_image(kind, tmp_path):
    path = tmp_path / "no suffix"
    path.write_bytes(FILES[kind])
    check_image(path)
    with Image.open(path) as opened:
        assert max(difference(load_grey(source)) for source in (path, str(path), FILES[kind], opened)) <= 3


@pytest.mark.parametrize("kind", ARRAYS)
def test_every_kind_of_array_gives_the_plain_grey_image(kind):
    assert difference(load_grey(ARRAYS[kind])) <= 1


def test_one_bit_images_are_black_and_white():
    paper = GREY > 127
    fax = encoded(Image.fromarray(paper), "TIFF", compression="group4")
    for source in (fax, paper, paper.astype(np.uint8)):
        assert np.array_equal(load_grey(source), paper * 255)


def test_dithering_becomes_grey_again():
    dithered = Image.new("L", PLAIN.size, 180).convert("1")
    for source in (encoded(dithered, "PNG"), np.asarray(dithered)):
        assert np.abs(load_grey(source)[4:-4, 4:-4] - 180.0).mean() < 10


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_an_exif_rotation_is_applied_once(format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    quality = {} if format == "TIFF" else {"quality": 100}
    photo = encoded(PLAIN.transpose(Image.Transpose.ROTATE_90), format, exif=exif, lossless=True, **quality)
    assert difference(load_grey(photo)) <= 3


def test_a_tiff_yields_every_page_and_an_animation_one():
    frames = {"save_all": True, "append_images": [Image.fromarray(GREY[:16]), Image.fromarray(255 - GREY)]}
    pages = [scan.load() for scan in scans_of(encoded(PLAIN, "TIFF", **frames))]
    assert [page.tolist() for page in pages] == [GREY.tolist(), GREY[:16].tolist(), (255 - GREY).tolist()]
    assert len(scans_of(encoded(PLAIN, "GIF", **frames))) == 1


@pytest.mark.parametrize("read", [load_grey, check_image])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "GIF", "WEBP", "JPEG2000"])
def test_a_truncated_file_is_named(format, read, tmp_path):
    content = encoded(Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)), format)
    (tmp_path / "half").write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match="half is"):
        read(tmp_path / "half")


def test_what_is_not_an_image_is_refused(tmp_path):
    (tmp_path / "notes.png").write_text("a note")
    faults = [
        (tmp_path / "notes.png", "notes.png is not an image"),
        (tmp_path / "absent.png", "absent.png does not exist"),
        (tmp_path, "cannot be opened"),
        (np.zeros(5), r"shape \(5,\)"),
        (np.zeros((0, 5)), "not an image"),
        (np.full((5, 5), np.nan), "NaN"),
        (None, "not an image"),
    ]
    for source, message in faults:
        with pytest.raises(UserError, match=message):
            load_grey(source)


def test_the_pixel_limit_is_stated(monkeypatch):
    monkeypatch.setattr(sizes, "MAX_PIXELS", 2000)
    with pytest.raises(UserError, match="limit of 2,000 pixels"):
        load_grey(FILES["plain"])


@pytest.mark.parametrize("resolution", [72, 300])
def test_a_pdf_gives_each_scan_at_its_own_resolution(resolution):
    first, second = (Image.fromarray(np.tile(half, (8, 8))) for half in (np.asarray(PLAIN), 255 - np.asarray(PLAIN)))
    file = io.BytesIO()
    first.save(file, "PDF", save_all=True, append_images=[second], resolution=resolution, quality=98)
    pages = [scan.load() for scan in scans_of(file.getvalue())]
    assert [page.shape[::-1] for page in pages] == [first.size] * 2
    assert all(np.abs(page.astype(int) - image).mean() < 3 for page, image in zip(pages, (first, second), strict=True))
    with pytest.raises(UserError, match="damaged"):
        scans_of(file.getvalue()[:300])


def test_the_pages_before_the_cut_in_a_tiff_are_still_read():
    file = io.BytesIO()
    PLAIN.save(file, "TIFF", save_all=True, append_images=[PLAIN] * 2)
    first, *_, last = scans_of(file.getvalue()[: len(file.getvalue()) // 2])
    assert np.array_equal(first.load(), PLAIN)
    with pytest.raises(UserError, match="of the image is damaged"):
        last.load()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_pillows(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = encoded(PLAIN, "PNG", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(photo))))
    tag, deep = [(ExifTags.Base.Orientation, "H", 1, orientation)], RGB.astype(np.uint16) * 257
    planes = tiff(deep.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", extratags=tag)
    for file in (photo, tiff(GREY, extratags=tag), tiff(deep, extratags=tag), planes, heic(PLAIN, exif=exif.tobytes())):
        assert np.abs(load_grey(file).astype(int) - upright).max() <= 3


def test_the_pixels_of_a_fax_are_made_square():
    assert load_grey(encoded(PLAIN.convert("1"), "TIFF", dpi=(200, 100))).shape == (64, 80)
    assert load_grey(encoded(PLAIN, "JPEG", dpi=(72, 1))).shape == GREY.shape


def test_a_pyramid_is_one_page_and_a_small_page_is_another():
    page = np.kron(GREY, np.ones((8, 8), np.uint8))
    assert [scan.load().shape for scan in scans_of(tiff(page, page[::2, ::2], page[::4, ::4]))] == [page.shape]
    assert len(scans_of(tiff(page, page[::-2, ::2]))) == 2
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(GREY[:9], subfiletype=1)
        writer.write(page)
    assert [scan.load().shape for scan in scans_of(file)] == [page.shape]


def test_open_files_and_pil_images_give_every_page(tmp_path):
    (path := tmp_path / "pages.tif").write_bytes(tiff(GREY, 255 - GREY))
    with path.open("rb") as file, Image.open(path) as image:
        for source in (file, image):
            assert [scan.load()[0, 0] for scan in scans_of(source)] == [255, 0]
        assert image.tell() == 0
        image.seek(1)
        assert [scan.load()[0, 0] for scan in scans_of(image)] == [0]
    with path.open() as text, pytest.raises(UserError, match="open as text"):
        load_grey(text)


@pytest.mark.parametrize("junk", [3, 3000])
def test_a_pdf_with_bytes_before_its_header_and_a_name_that_is_not_utf_8(junk, tmp_path):
    path = tmp_path / os.fsdecode(b"lettr\xe9.pdf")
    path.write_bytes(b"x" * junk + encoded(PLAIN.resize((320, 128)), "PDF"))
    assert load_grey(path).shape == (128, 320)


def test_writing_above_a_coarse_background_keeps_its_resolution():
    document, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    page = document.new_page(400, 400)
    for pixels, points in ((100, 400), (300, 100)):
        picture = pypdfium2.PdfImage.new(document)
        picture.set_bitmap(pypdfium2.PdfBitmap.from_pil(Image.new("RGB", (pixels, pixels))))
        picture.set_matrix(pypdfium2.PdfMatrix().scale(points, points))
        page.insert_obj(picture)
    page.gen_content()
    document.save(file)
    assert load_grey(file).shape == (1200, 1200)


def test_threads_read_pdfs_and_leave_the_warnings_alone():
    files, filters = [encoded(PLAIN.resize((320, 128)), "PDF"), FILES["plain"]], list(warnings.filters)
    with ThreadPoolExecutor(8) as threads:
        shapes = list(threads.map(lambda file: load_grey(file).shape, files * 100))
    assert shapes == [(128, 320), GREY.shape] * 100
    assert warnings.filters == filters
