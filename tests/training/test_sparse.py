import pytest
import torch
from torch.nn import functional

from bluke_agents.networks import sparse
from bluke_agents.networks.sparse import MASKED, picked_linear, sparse_linear


@pytest.fixture
def draw():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator)


def assert_alike(found, expected, parameters, draw):
    assert "Linear" in type(found.grad_fn).__name__, "the compiled layer was not used"
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-4)
    gradient = draw(*found.shape)
    gradients = (
        torch.autograd.grad(each, parameters, gradient, retain_graph=True) for each in (found, expected)
    )
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("size", [16, 17, 64, 65, 203])
def test_the_sparse_layer_is_a_linear_layer(draw, size):
    inputs = draw(300, size).to(torch.int8)
    layer = draw(32, size).requires_grad_(), draw(32).requires_grad_()
    assert_alike(sparse_linear(inputs, *layer), functional.linear(inputs.float(), *layer), layer, draw)


@pytest.mark.parametrize("has_amx", [False, True])
def test_a_matrix_unit_takes_over_the_sparse_layer_in_bfloat16(draw, monkeypatch, has_amx):
    monkeypatch.setattr(sparse, "HAS_AMX", has_amx)
    inputs, layer = draw(100, 64).to(torch.int8), (draw(32, 64).requires_grad_(), draw(32))
    with torch.autocast("cpu", torch.bfloat16):
        found = sparse_linear(inputs, *layer)
    assert ("Addmm" in type(found.grad_fn).__name__) == has_amx
    torch.testing.assert_close(
        found, functional.linear(inputs.float(), *layer).bfloat16(), atol=0.1, rtol=0.02
    )


def test_the_picked_layer_is_a_linear_layer_of_which_some_outputs_are_read(draw):
    given = [each.requires_grad_() for each in (draw(70, 32), draw(9, 32), draw(9))]
    picks, is_padding = draw(70, 3, 16, 9).argmax(3), (draw(70, 3, 16) > 1).cumsum(2) > 0
    expected = (
        functional.linear(*given).gather(1, picks.flatten(1)).masked_fill(is_padding.flatten(1), MASKED)
    )
    picks = picks.masked_fill(is_padding, 9).to(torch.uint8)
    for group, found in enumerate(picked_linear(*given, picks)):
        assert_alike(found, expected.chunk(3, 1)[group], given, draw)
    few = picked_linear(given[0][:5], *given[1:], picks[:5])
    torch.testing.assert_close(torch.cat(few, 1), expected[:5])
