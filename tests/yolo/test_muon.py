"""The optimiser of the papers' models."""

import copy

import pytest
import torch
from torch import nn
from ultralytics import YOLO
from ultralytics.models.yolo.detect import DetectionTrainer

from uod_plugin.common.errors import UodError
from uod_plugin.train import cpu
from uod_plugin.train.muon import Muon, levelled


def stepped(network, optimizer, seed):
    torch.manual_seed(seed)
    for weight in network.parameters():
        weight.grad = torch.randn(weight.shape)
    optimizer.step()
    return network.state_dict()


@pytest.mark.parametrize("shape", [(16, 72), (72, 16)])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_singular_values_are_levelled_and_their_vectors_kept(shape, bfloat16, monkeypatch):
    monkeypatch.setattr(cpu, "has_bfloat16", lambda: bfloat16)
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = left.T @ levelled(left * torch.logspace(-7, -5, 16) @ right).float() @ right.T
    assert values.diag().min() > 0.6 and values.max() < 1.25
    assert (values - values.diag().diag()).abs().max() < 0.25
    assert not levelled(torch.zeros(shape)).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this PyTorch has no Muon to compare with")
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_filters_move_as_in_pytorchs_muon_and_other_weights_as_in_adamw(layout):
    conv, settings = nn.Conv2d(8, 16, 3).to(memory_format=layout), {"lr": 0.1, "weight_decay": 0.5}
    flat = nn.Linear(72, 16)
    flat.load_state_dict({"weight": conv.weight.flatten(1), "bias": conv.bias})
    ours, adamw = Muon(conv.parameters(), **settings), torch.optim.AdamW([flat.bias], **settings)
    theirs = torch.optim.Muon([flat.weight], momentum=0.9, adjust_lr_fn="match_rms_adamw", **settings)
    for seed in range(3):
        stepped(conv, ours, seed)
        stepped(flat, theirs, seed)
        adamw.step()
    assert torch.allclose(conv.weight.flatten(1), flat.weight, atol=0.005) and torch.allclose(conv.bias, flat.bias)


def test_it_goes_on_from_its_saved_state():
    conv = nn.Conv2d(8, 16, 3)
    optimizer = Muon(conv.parameters())
    stepped(conv, optimizer, 0)
    twin = copy.deepcopy(conv)
    resumed = Muon(twin.parameters())
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    torch.testing.assert_close(stepped(twin, resumed, 1), stepped(conv, optimizer, 1), rtol=0, atol=0)


def test_it_is_the_default_of_our_models_and_an_option_for_stock_ones(train, slim):
    assert isinstance(train(slim).trainer.optimizer, Muon)
    assert type(train(slim, cfg="cfg/recipes/adamw.yaml").trainer.optimizer) is torch.optim.AdamW
    stock = train("yolo26n.yaml", optimizer="muon", lr0=0.003).trainer.optimizer
    assert isinstance(stock, Muon) and {group["initial_lr"] for group in stock.param_groups} == {0.003}


def test_a_trainers_own_optimiser_is_kept(train, slim):
    class Mine(DetectionTrainer):
        def build_optimizer(self, model, *args, **kwargs):
            return torch.optim.SGD(model.parameters(), 0.01)

    assert type(train(slim, trainer=Mine).trainer.optimizer) is torch.optim.SGD


def test_other_tasks_are_refused_at_once(train):
    with pytest.raises(UodError, match="pass optimizer=AdamW"):
        train("yolo26n-seg.yaml", cfg="cfg/recipes/underwater.yaml")


def test_a_stock_model_resumes_with_it(quick):
    def interrupt(trainer):
        raise KeyboardInterrupt

    model = YOLO("yolo26n.yaml")
    model.add_callback("on_model_save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.train(**{**quick, "epochs": 2}, optimizer="Muon")
    resumed = YOLO(model.trainer.last)
    resumed.train(resume=True)
    assert isinstance(resumed.trainer.optimizer, Muon) and resumed.trainer.start_epoch == 1
