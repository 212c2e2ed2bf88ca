"""The shipped finder on pages made here, whose lines are known."""

import json
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from recognizer.evaluation.line_matching import LineCounts, LineMatching
from recognizer.evaluation.page_truth import TrueLine
from recognizer.images.loading import load_grey
from recognizer.layout import LineFinder, cut_line, may_be_page
from recognizer.layout.finder_files import FinderNetworkConfig
from recognizer.layout.network import LineNetwork
from recognizer.layout.scaled_page import ScaledPage
from recognizer.layout.slivers import without_slivers
from recognizer.layout.tracks import Track, trace
from synthgen import Generator

X_HEIGHT = 12
CLEAN = {"tone": 1, "contrast": 0.9, "shading": 0, "ruling": 0, "show_through": 0, "threshold": 0, "noise": 0}
CLEAN |= {"striking": 0, "patchiness": 0}


@dataclass(frozen=True)
class Page:
    image: np.ndarray
    baselines: list[np.ndarray]
    x_height: float = X_HEIGHT

    def moved(self, angle=0.0, scale=1.0, margin=0, ground=255):
        transform = cv2.getRotationMatrix2D((0, 0), angle, scale)
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.image.shape[::-1] @ transform[:, :2].T
        transform[:, 2] = margin - corners.min(axis=0)
        size = (np.ptp(corners, axis=0) + 2 * margin).astype(int).tolist()
        image = cv2.warpAffine(self.image, transform, size, borderValue=ground)
        return Page(image, [line @ transform[:, :2].T + transform[:, 2] for line in self.baselines], scale * X_HEIGHT)

    def curved(self):
        page = self.moved(margin=40)
        sag = lambda x: 2 * X_HEIGHT * np.sin(2 * np.pi * x / page.image.shape[1])  # noqa: E731
        ys, xs = np.indices(page.image.shape, np.float32)
        image = cv2.remap(page.image, xs, ys - sag(xs), cv2.INTER_LINEAR, borderValue=255)
        return Page(image, [line + np.outer(sag(line[:, 0]), [0, 1]) for line in page.baselines])

    def beside(self, other, gap):
        height = max(len(self.image), len(other.image))
        left, right = (
            np.pad(p.image, ((0, height - len(p.image)), (0, gap)), constant_values=255) for p in (self, other)
        )
        return Page(
            np.hstack([left, right]), self.baselines + [line + np.array([left.shape[1], 0]) for line in other.baselines]
        )

    def shown(self, change):
        return replace(self, image=change(self.image.astype(np.float32)).clip(0, 255).astype(np.uint8))


def written(index=0, lines=9, spacing=4.2):
    writer = {"line_spacing": spacing, "ascender": 1.1, "descender": 1.1}
    generator = Generator(
        unit="paragraph", paragraph_lines=(lines, lines), height=4 * X_HEIGHT, writer=writer, paper=CLEAN
    )
    sample = generator[index]
    return Page(sample.image, [np.array(line["baseline"], float) for line in sample.metadata["lines"]])


@pytest.fixture(scope="module")
def finder():
    return LineFinder()


@pytest.fixture(scope="module")
def page():
    return written()


def assert_found(lines, page):
    """The same lines in the same order, each from end to end, with its polygon round it."""
    assert len(lines) == len(page.baselines)
    for line, truth in zip(lines, page.baselines, strict=True):
        assert np.linalg.norm(line.baseline[[0, -1]] - truth[[0, -1]], axis=1).max() < 4 * page.x_height
        there_and_back = np.vstack([line.baseline, line.baseline[::-1]]).astype(np.float32)
        assert (
            np.median([abs(cv2.pointPolygonTest(there_and_back, xy, True)) for xy in truth.tolist()])
            < page.x_height / 2
        )
        assert all(
            cv2.pointPolygonTest(line.polygon.astype(np.float32), xy, True) > -page.x_height for xy in truth.tolist()
        )
        assert ((line.polygon >= 0) & (line.polygon < page.image.shape[::-1])).all()


def ruled(image):
    image[5 :: round(4.2 * X_HEIGHT)] *= 0.5
    return image


CHANGES = {
    "plain": lambda page: page,
    "half the resolution": lambda page: page.moved(scale=0.5),
    "four times the resolution": lambda page: page.moved(scale=4),
    "skewed": lambda page: page.moved(angle=4),
    "very skewed": lambda page: page.moved(angle=-18),
    "at 40 degrees": lambda page: page.moved(angle=40),
    "on a dark mount": lambda page: page.moved(margin=20).moved(angle=2, margin=300, ground=10),
    "lost on a large sheet": lambda page: page.moved(margin=1200),
    "light on dark": lambda page: page.shown(lambda image: 255 - image),
    "faint": lambda page: page.shown(lambda image: 170 + image / 8),
    "binarised": lambda page: page.shown(lambda image: 255.0 * (image > 128)),
    "ruled": lambda page: page.shown(ruled),
    "half in shadow": lambda page: page.shown(lambda image: image * np.linspace(-3, 4, image.shape[1]).clip(0.5, 1)),
    "showing its back": lambda page: page.shown(
        lambda image: image * (0.7 + 0.3 * np.roll(cv2.blur(image, (5, 5)), 25, axis=0)[:, ::-1] / 255)
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_line_is_found_in_order(change, finder, page):
    page = CHANGES[change](page)
    survey = finder.survey(page.image)
    assert_found(survey.lines, page)
    assert may_be_page(page.image)
    assert survey.is_page
    assert not survey.sideways


def test_curved_lines_are_followed(finder):
    """A line may break at a wide gap in its steepest part, so a few are allowed to."""
    counts = LineCounts()
    for page in (written(index).curved() for index in range(4)):
        given = [TrueLine("three whole words", baseline, baseline) for baseline in page.baselines]
        counts += LineMatching([line.baseline for line in finder.find(page.image)], given).counts
    assert counts.matched >= 34
    assert counts.out_of_order == 0


def test_touching_lines_stay_apart(finder):
    page = written(1, spacing=2.7)
    assert_found(finder.find(page.image), page)


@pytest.mark.parametrize(("angle", "upside_down"), [(-90, False), (-60, False), (90, True), (180, True)])
def test_a_turned_page_gives_upright_lines_in_its_own_pixels(angle, upside_down, finder, page):
    turned = page.moved(angle=angle)
    survey = finder.survey(turned.image, upside_down)
    assert survey.sideways == (angle != 180)
    assert_found(survey.lines, turned)
    ours, usual = cut_line(turned.image, survey.lines[0]), cut_line(page.image, finder.find(page.image)[0])
    middle = ours[len(ours) // 3 : -len(ours) // 3, 100:300]
    assert cv2.matchTemplate(usual, middle, cv2.TM_CCOEFF_NORMED).max() > 0.6


def test_facing_pages_are_read_one_after_the_other(finder, page):
    spread = page.beside(written(2), gap=2 * X_HEIGHT)
    lines = finder.find(spread.image)
    assert_found(lines, spread)
    assert [line.block for line in lines] == [0] * 9 + [1] * 9


def test_a_note_level_with_the_text_is_kept_out_of_it(finder, page):
    image, width = np.pad(page.image, ((0, 0), (20 * X_HEIGHT, 0)), constant_values=255), 13 * X_HEIGHT
    top, bottom = (int(page.baselines[line][0, 1]) + X_HEIGHT for line in (3, 5))
    image[top:bottom, 3 * X_HEIGHT :][:, :width] = page.image[top:bottom, 200:][:, :width]
    lines = finder.find(image)
    assert [line.region for line in lines] == ["main"] * 9 + ["margin"] * 2
    assert min(line.baseline[0, 0] for line in lines[:9]) > 18 * X_HEIGHT


def test_one_word_of_a_sliver_is_known_by_the_unmarked_writing_round_it(finder, page):
    view = finder._levelled(ScaledPage(np.pad(page.image, ((0, 0), (12 * X_HEIGHT, 0)), constant_values=255)))
    tracks = trace(view.maps)
    ink, first = view.ink.copy(), tracks[0]
    scrap = Track(np.vstack([np.linspace(0, 10, len(first.xs)), first.points[1:]]))
    level = int(scrap.level(0))
    ink[level - 3 : level + 3, :10] = 1
    assert scrap in without_slivers([*tracks, scrap], ink)  # a lone note
    for track in tracks[2::2]:
        ink[int(track.level(0)) - 3 : int(track.level(0)) + 3, :4] = 1
    assert without_slivers([*tracks, scrap], ink) == tracks


@pytest.mark.parametrize("side", [0, 1])
def test_a_sliver_of_the_facing_page_gives_no_line(side, finder, page):
    other, fold = written(2).image, np.full((len(page.image), 2 * X_HEIGHT), 255, np.uint8)
    fold[:, 10:14] = 150
    start = 0 if side else other.shape[1] // 2
    sliver = cv2.resize(other[:, start : start + 10 * X_HEIGHT], (10 * X_HEIGHT, len(fold)))
    lines = finder.find(np.hstack([page.image, fold, sliver] if side else [sliver, fold, page.image]))
    shift = 0 if side else 12 * X_HEIGHT
    assert len(lines) == 9
    assert all(shift < line.baseline[:, 0].mean() < shift + page.image.shape[1] for line in lines)


def test_ink_that_makes_no_line_is_reported(finder):
    image = np.full((900, 700), 240, np.uint8)
    for radius in (120, 200):
        cv2.circle(image, (350, 450), radius, 20, 3, cv2.LINE_AA)
    survey = finder.survey(image)
    assert (survey.lines, survey.has_unread_ink) == ([], True)


@pytest.mark.parametrize("is_ruled", [False, True])
def test_a_register_is_read_row_by_row(is_ruled, finder):
    image, lefts = np.full((620, 1000), 245, np.uint8), (50, 210, 560, 810)
    names = ["Mary Stone", "John Harper", "Anne Webb", "Peter Lang", "Jane Moore", "Tom Baker", "Ruth Cole"]
    for row, name in enumerate(names):
        for left, text in zip(lefts, (f"{101 + 7 * row}", name, f"{row + 12} June", "farmer"), strict=True):
            cv2.putText(image, text, (left, 100 + 70 * row), cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 1.2, 20, 2, cv2.LINE_AA)
    if is_ruled:
        image[50:540, np.subtract(lefts, 15)] = image[50:541:70, 35:960] = 90
    lines = finder.find(image)
    assert [(line.region, line.row, line.column) for line in lines] == [
        ("table", row, column) for row in range(len(names)) for column in range(len(lefts))
    ]


def test_the_columns_of_a_dense_ledger_are_not_taken_for_sideways_lines(finder):
    image, rng = np.full((1820, 1160), 245, np.uint8), np.random.default_rng(0)
    for row, column in np.ndindex(40, 10):
        place = 40 + 110 * column, 60 + 44 * row
        cv2.putText(image, str(rng.integers(100, 999)), place, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX, 0.9, 20, 2, cv2.LINE_AA)
    assert [(line.row, line.column) for line in finder.find(image)] == list(np.ndindex(40, 10))


def test_a_finder_of_format_1_still_finds_lines(tmp_path):
    """Its network has the first three maps, and neither context nor refining layers."""
    sizes = {"stem": 4, "channels": [4, 4, 4, 4]}
    network = LineNetwork(FinderNetworkConfig(**sizes, context=0))
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    assert {name.split(".")[0] for name in weights} == {"stem", "down", "narrow", "up", "output"}
    weights["output.weight"] = torch.zeros(12, 4, 1, 1)
    weights["output.bias"] = torch.tensor([9.0, -9.0, 0.0]).repeat_interleave(4)
    save_file(weights, tmp_path / "finder.safetensors")
    (tmp_path / "finder.json").write_text(json.dumps({"format_version": 1, "network": sizes, "provenance": {}}))
    assert [line.region for line in LineFinder(folder=tmp_path).find(np.full((4, 60), 255, np.uint8))] == ["main"]


def test_a_cut_holds_its_own_ink_and_none_of_its_neighbours(finder):
    """Descenders pass the tops of the next line's letters, so no straight cut would do."""
    texts = ["agony gypsy aqua  manner", "us are some  hold the bill"] * 3
    layers = np.full((len(texts), 200, 520), 255, np.uint8)
    for row, text in enumerate(texts):
        cv2.putText(
            layers[row], text, (20, 40 + 27 * row + 3 * (row // 2)), cv2.FONT_HERSHEY_SIMPLEX, 1, 0, 1, cv2.LINE_AA
        )
    lines = finder.find(layers.min(axis=0))
    assert len(lines) == len(texts)
    for row, line in enumerate(lines):
        shares = [(255.0 - cut_line(layer, line)).sum() / (255.0 - layer).sum() for layer in layers]
        assert shares.pop(row) > 0.98
        assert sum(shares) < 0.02


def grid():
    image = np.full((900, 700), 240, np.uint8)
    image[::30] = image[:, ::30] = 150
    return image


def noise(blur):
    field = cv2.GaussianBlur(np.random.default_rng(0).random((900, 700), np.float32), (0, 0), blur)
    return cv2.normalize(field, None, 40, 250, cv2.NORM_MINMAX, cv2.CV_8U)


BLANKS = {
    "white": lambda: np.full((900, 700), 255, np.uint8),
    "black": lambda: np.zeros((900, 700), np.uint8),
    "mounted": lambda: np.pad(200 + noise(1) // 16, 60, constant_values=15),
    "squared": grid,
    "noise": lambda: noise(1),
    "clouds": lambda: noise(12),
}


@pytest.mark.parametrize("name", BLANKS)
def test_a_page_without_writing_has_no_lines(name, finder):
    survey = finder.survey(BLANKS[name]())
    assert survey.lines == []
    assert survey.is_page
    assert not survey.has_unread_ink or name in ("noise", "clouds")


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 1), (3, 3), (41, 41), (40_000, 12)])
def test_any_shape_of_picture_is_taken(shape, finder):
    assert not finder.survey(np.random.default_rng(0).integers(200, 256, shape, np.uint8)).is_page


@pytest.mark.parametrize("unit", ["line", "word"])
def test_lines_and_words_are_not_pages(unit, finder):
    generator = Generator(unit=unit, paper={"neighbours": {"share": 0.5}})
    doubtful = [image for index in range(40) if may_be_page(image := generator[index].image)]
    assert not any(finder.survey(image).is_page for image in doubtful)
    assert doubtful


def test_plain_lines_seldom_need_the_finder():
    generator = Generator(paper={**CLEAN, "neighbours": 0})
    assert sum(may_be_page(generator[index].image) for index in range(40)) <= 6


@pytest.mark.parametrize("index", range(3))
def test_two_lines_are_a_page(index, finder):
    image = written(index, lines=2).image
    assert may_be_page(image)
    assert finder.survey(image).is_page


def test_real_lines_are_not_pages_and_real_paragraphs_are(finder, real_data):
    forms = sorted((real_data / "iam-paragraph-scans").glob("*.png"))[::5]
    for form in forms:
        lines = [load_grey(path) for path in (real_data / "iam/lines" / form.stem[:3] / form.stem).glob("*.png")]
        assert len(finder.find(load_grey(form))) == len(lines)
        assert not any(may_be_page(line) and finder.survey(line).is_page for line in lines)
    assert forms


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_finds_the_same_lines(page):
    assert_found(LineFinder("cuda").find(page.image), page)
