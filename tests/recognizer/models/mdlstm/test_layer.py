import numpy as np
import pytest
import torch

from recognizer.models import MDLSTM
from recognizer.models.mdlstm.layer import triton_scan

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def plain_loop(maps, sizes, weights, bias):
    """The equations, one pixel at a time."""
    units = bias.shape[1] // 5
    zero = maps.new_zeros(units)
    outputs = []
    for image, (height, width) in zip(maps, sizes, strict=True):
        for direction, (down, right) in enumerate([(1, 1), (-1, 1), (1, -1), (-1, -1)]):
            hidden, cell = {}, {}
            for y in range(height)[::down]:
                for x in range(width)[::right]:
                    left, above = (y, x - right), (y - down, x)
                    seen = torch.cat([image[:, y, x], hidden.get(left, zero), hidden.get(above, zero)])
                    candidate, *gates = (seen @ weights[direction] + bias[direction]).chunk(5)
                    admit, forget, mix, emit = map(torch.sigmoid, gates)
                    earlier = (1 - mix) * cell.get(left, zero) + mix * cell.get(above, zero)
                    cell[y, x] = admit * candidate.tanh() + forget * earlier
                    hidden[y, x] = emit * cell[y, x].tanh()
            outputs.append(torch.stack([hidden.get(place, zero) for place in np.ndindex(maps.shape[2:])], 1))
    return torch.stack(outputs).view(len(maps), 4, units, *maps.shape[2:])


def new_layer(inputs, units):
    torch.manual_seed(0)
    layer = MDLSTM(inputs, units)
    torch.nn.init.normal_(layer.bias)
    return layer


def with_gradients(function, maps, layer):
    maps = maps.clone().requires_grad_()
    outputs = function(maps)
    d_outputs = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(1)).to(outputs)
    return [
        tensor.float().cpu()
        for tensor in (outputs, *torch.autograd.grad(outputs, [maps, *layer.parameters()], d_outputs))
    ]


# In float64 the layer scans by diagonals, as on a GPU without Triton.
@pytest.mark.parametrize("route", [torch.float32, torch.float64, pytest.param("cuda", marks=needs_cuda)], ids=str)
@pytest.mark.parametrize(
    ("inputs", "units", "sizes"),
    [(3, 4, [(3, 5), (2, 4), (1, 1), (0, 0)]), (18, 21, [(4, 2), (3, 1)]), (1, 16, [(1, 3)])],
)
def test_values_and_gradients_are_those_of_a_plain_loop(route, inputs, units, sizes):
    layer, maps = new_layer(inputs, units), 2 * torch.randn(len(sizes), inputs, *sizes[0])
    expected = with_gradients(lambda x: plain_loop(x, sizes, layer.weights, layer.bias), maps, layer)
    actual = with_gradients(lambda x: layer(x, sizes), maps.to(route), layer.to(route))
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-5)


def scanned(scan, layer, sizes):
    def forward(maps):
        weights, bias = torch.stack(list(layer.weights)), layer.bias[:, None].expand(-1, len(maps), -1)
        scans = scan(maps.permute(0, 2, 3, 1), weights, bias, torch.tensor(sizes, device=maps.device))
        return scans.permute(1, 0, 4, 2, 3)

    return forward


@pytest.mark.parametrize(("units", "sizes"), [(3, [(3, 3), (2, 1), (0, 0)]), (17, [(1, 2)])])
def test_the_triton_kernels_equal_the_plain_loop(units, sizes, triton_device, monkeypatch):
    # Small blocks, which only the interpreter allows, cut even these diagonals and units into several.
    if triton_device == "cpu":
        monkeypatch.setattr("recognizer.models.kernels.mdlstm_scan.SMALLEST_BLOCK", 2)
        monkeypatch.setattr("recognizer.models.kernels.mdlstm_scan.WIDEST_BLOCK", 16)
    layer, maps = new_layer(2, units), 2 * torch.randn(len(sizes), 2, *sizes[0])
    expected = with_gradients(lambda x: plain_loop(x, sizes, layer.weights, layer.bias), maps, layer)
    actual = with_gradients(scanned(triton_scan, layer.to(triton_device), sizes), maps.to(triton_device), layer)
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-5)


def test_both_scans_agree_on_diagonals_longer_than_a_tile():
    layer, maps, sizes = new_layer(2, 5), torch.randn(3, 2, 37, 41), torch.tensor([(37, 41), (35, 9), (2, 40)])
    fused = with_gradients(lambda x: layer(x, sizes), maps, layer)
    diagonal = with_gradients(lambda x: layer(x, sizes), maps.double(), layer.double())
    torch.testing.assert_close(fused, diagonal, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", [torch.float32, torch.float64], ids=str)
def test_whatever_lies_in_the_padding_changes_nothing(precision):
    layer, maps = new_layer(2, 3).to(precision), torch.full((1, 2, 6, 7), torch.nan, dtype=precision)
    maps[..., :4, :3] = torch.randn(2, 4, 3)
    alone = layer(maps[..., :4, :3])
    torch.testing.assert_close(layer(maps, [(4, 3)]), torch.nn.functional.pad(alone, (0, 4, 0, 2)))


def test_threads_autocast_and_inference_change_no_bit(monkeypatch):
    layer, maps = new_layer(3, 6), torch.randn(2, 3, 9, 11).bfloat16()
    expected = with_gradients(layer, maps, layer)
    monkeypatch.setattr("recognizer.models.mdlstm.layer.SMALLEST_THREADED_SCAN", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(with_gradients(layer, maps, layer), expected, atol=0, rtol=0)
    with torch.inference_mode():
        assert torch.equal(layer(maps), expected[0])


def test_a_page_stays_finite_with_open_gates_and_strong_feedback():
    layer = new_layer(1, 4)
    with torch.no_grad():
        layer.bias[:, 4:12] = 20  # admit everything and forget nothing
        for weights in layer.weights:
            weights *= 30
    outputs, *gradients = with_gradients(layer, torch.randn(1, 1, 400, 600), layer)
    assert outputs.abs().max() <= 1
    assert all(gradient.norm().isfinite() for gradient in gradients)


@pytest.mark.parametrize("sizes", [[(5, 4)], [(4, -1)], [(4, 4), (4, 4)], [(4,)]])
def test_sizes_that_do_not_fit_are_refused(sizes):
    with pytest.raises(ValueError, match=r"within \(4, 4\)"):
        MDLSTM(1, 2)(torch.zeros(1, 1, 4, 4), sizes)
