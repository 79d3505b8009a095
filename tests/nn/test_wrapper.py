import io

import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from anynoise import AnynoiseError
from anynoise.nn import NormalizationEquivariant

POOLINGS = ["global", "channel", "local"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def backbone(rank=2):
    convolution = (nn.Conv1d, nn.Conv2d, nn.Conv3d)[rank - 1]
    return nn.Sequential(convolution(2, 5, 3, padding=1), nn.Tanh(), convolution(5, 2, 3, padding=1))


class Guided(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = backbone()

    def forward(self, x, sigma, *, gain=1.0):
        self.sigma = sigma
        return gain * self.body(x) * (1 + sigma.reshape(*sigma.shape, *[1] * (4 - sigma.ndim)))


@given(
    form=st.sampled_from(["direct", "residual"]),
    pooling=st.sampled_from(POOLINGS),
    sides=st.lists(st.integers(2, 19), min_size=1, max_size=3),
    exponent=st.floats(-8, 8),
    offset=st.floats(-1e4, 1e4),
)
def test_equivariance(form, pooling, sides, exponent, offset):
    model = NormalizationEquivariant(backbone(len(sides)), form=form, pooling=pooling).double()
    y, gain = torch.randn(2, 2, *sides, dtype=torch.float64), 10**exponent
    assert_close(model(gain * (y + offset)) / gain - offset, model(y), atol=1e-8, rtol=0)


@pytest.mark.parametrize(("pooling", "axes"), [("global", (1, 2, 3)), ("channel", (2, 3))])
def test_the_forms_follow_the_paper(pooling, axes):
    g, y = backbone(), 3 * torch.randn(3, 2, 9, 9) + 5
    m, s = y.mean(axes, keepdim=True), y.std(axes, correction=0, keepdim=True) + 0.1
    z = (y - m) / s
    for form, expected in {"direct": s * g(z) + m, "residual": y - s * g(z), "input-only": g(z)}.items():
        assert_close(NormalizationEquivariant(g, form=form, pooling=pooling, eps=0.1)(y), expected)


def test_the_backbone_sees_the_target_statistics():
    g, seen = nn.Identity(), []
    g.register_forward_hook(lambda _, inputs, output: seen.append(output))
    y = 9 * torch.randn(1, 2, 9, 9) - 40
    assert_close(NormalizationEquivariant(g, target_mean=0.5, target_std=0.2)(y), y)
    assert_close(torch.stack(torch.std_mean(seen[0], correction=0)), torch.tensor([0.2, 0.5]))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_mixed_batch_equals_its_samples_alone(pooling):
    model = NormalizationEquivariant(Guided(), form="residual", pooling=pooling)
    sigma = torch.tensor([5.0, 50.0, 0.0])
    y = (100.1 + sigma.view(3, 1, 1, 1) * torch.randn(3, 2, 21, 21)).requires_grad_()
    output = model(y, sigma)
    assert torch.equal(output[2], y[2])
    output.square().sum().backward()
    assert all(tensor.grad.isfinite().all() for tensor in (y, *model.parameters()))
    # In float32, some processors round a batch's convolution otherwise than one sample's.
    model, y, sigma = model.double(), y.double(), sigma.double()
    alone = torch.cat([model(y[i, None], sigma=sigma[i].item()) for i in range(3)])
    assert_close(model(y, sigma), alone, atol=1e-10, rtol=0)


@pytest.mark.parametrize("shape", [(2,), (2, 1, 1, 1), (2, 1, 9, 9)])
def test_sigma_is_scaled_and_other_arguments_pass(shape):
    model, y = NormalizationEquivariant(Guided(), form="residual"), torch.randn(2, 2, 9, 9)
    y = y / y.std((1, 2, 3), correction=0, keepdim=True) * torch.tensor([2.0, 8.0]).view(2, 1, 1, 1)
    assert_close(model(y, torch.full(shape, 4.0), gain=0), y)
    assert model.backbone.sigma.shape == shape
    assert_close(model.backbone.sigma.reshape(2, -1)[:, 0], torch.tensor([2.0, 0.5]))


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("value", [0.0, 0.1, -7e-30, 3e30])
def test_a_constant_comes_back_unchanged(pooling, value):
    y = torch.full((1, 2, 23, 31), value)
    assert torch.equal(NormalizationEquivariant(backbone(), pooling=pooling)(y), y)


@pytest.mark.parametrize("gain", [1e-30, 1e30])
def test_squares_neither_vanish_nor_overflow(gain):
    model, y = NormalizationEquivariant(backbone()), torch.randn(1, 2, 9, 9)
    assert_close(model(gain * y) / gain, model(y))


def test_float64_is_normalised_before_it_is_cast_down():
    model, y = NormalizationEquivariant(backbone()), torch.randn(1, 2, 9, 9, dtype=torch.float64)
    assert_close(model(y + 1e9) - 1e9, model(y), atol=1e-5, rtol=0)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_camera_frame_survives_autocast(pooling):
    model, y = NormalizationEquivariant(backbone(), pooling=pooling), 30000 + 5 * torch.randn(1, 2, 24, 24)
    with torch.autocast("cpu", torch.bfloat16):
        output = model(y)
    assert_close(output, model(y), atol=0.1, rtol=0)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_it_compiles_as_one_graph(pooling):
    model, y = NormalizationEquivariant(Guided(), pooling=pooling), torch.randn(2, 2, 20, 20)
    assert_close(torch.compile(model, fullgraph=True, backend="aot_eager")(y, 0.3), model(y, 0.3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pooling", ["global", "local"])
def test_it_exports_to_onnx_for_any_size(pooling):
    model = NormalizationEquivariant(backbone(), pooling=pooling).eval()
    sides = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    program = torch.onnx.export(
        model, (torch.randn(1, 2, 32, 40),), dynamic_shapes=[sides], dynamo=True, verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    for shape in ((48, 24), (21, 35)):
        y = 30000 + 5 * torch.randn(1, 2, *shape)
        assert_close(torch.from_numpy(session.run(None, {"y": y.numpy()})[0]), model(y), atol=0.05, rtol=0)


@pytest.mark.parametrize("nest", [lambda module: module, lambda module: nn.Sequential(module)])
def test_bare_and_wrapped_checkpoints_both_load(nest):
    bare, file = backbone(), io.BytesIO()
    torch.save(nest(bare).state_dict(), file)
    file.seek(0)
    first, second = (NormalizationEquivariant(backbone()) for _ in range(2))
    nest(first).load_state_dict(torch.load(file))
    nest(second).load_state_dict(nest(first).state_dict())
    assert_close(second.backbone.state_dict(), bare.state_dict())


def test_bad_settings_and_shapes_are_refused():
    with pytest.raises(AnynoiseError, match="choose from global, channel, local"):
        NormalizationEquivariant(backbone(), pooling="locale")
    with pytest.raises(AnynoiseError, match=r"not shape \(9, 9\)"):
        NormalizationEquivariant(backbone())(torch.zeros(9, 9))
