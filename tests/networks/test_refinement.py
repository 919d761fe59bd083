import pytest
import torch

from nnunet_topo.losses import Objective
from tests.networks.small import sheet_batch, small_network

architectures = pytest.mark.parametrize("architecture", ["planned", "dual_head"])


def feedback_weights(wrapper):
    return next(wrapper.parameters())[:, 1:]


def with_feedback(architecture):
    wrapper = small_network(architecture, passes=3)
    torch.nn.init.normal_(feedback_weights(wrapper))
    return wrapper


@architectures
def test_only_the_feedback_weights_are_added_and_a_second_pass_starts_with_no_jump(architecture):
    plain, wrapper = small_network(architecture), small_network(architecture, passes=2)
    sizes = [sum(p.numel() for p in network.parameters()) for network in (plain, wrapper)]
    assert sizes[1] - sizes[0] == feedback_weights(wrapper).numel() == 4 * 27
    images, labels = sheet_batch([0, 1])
    optimiser = torch.optim.SGD(wrapper.parameters(), 0.01, 0.99, weight_decay=3e-5)
    wrapper.passes = 1
    for _ in range(3):
        optimiser.zero_grad()
        Objective({"dice": 1}, ignore_label=2)(wrapper(images), labels).backward()
        optimiser.step()
    once = wrapper(images).logits
    wrapper.passes = 2
    assert torch.equal(wrapper(images).logits, once)


@architectures
def test_loss_and_gradients_are_those_of_three_passes_by_hand(architecture):
    wrapper, (images, labels) = with_feedback(architecture), sheet_batch([0, 1])
    objective = Objective({"dice": 1, "topology": 1, "distance": float(architecture == "dual_head")}, ignore_label=2)
    feedback, by_hand = torch.zeros_like(images), 0
    for k in (1, 2, 3):
        output = wrapper.network(torch.cat([images, feedback], 1))
        feedback = output[0].softmax(1)[:, 1:]
        by_hand += k * objective(output, labels) / 6
    loss, first = objective(wrapper(images), labels), next(wrapper.parameters())
    torch.testing.assert_close(loss, by_hand)
    torch.testing.assert_close(*(torch.autograd.grad(each, first) for each in (loss, by_hand)))


def test_the_last_pass_sends_gradients_to_the_first():
    output = with_feedback("planned")(sheet_batch([0])[0])
    assert torch.autograd.grad(output.logits.square().sum(), output.earlier_passes[0].logits)[0].any()


def test_three_passes_keep_little_more_for_the_backward_pass_than_one():
    wrapper, sizes = small_network(widths=(16, 32), passes=3), []
    for wrapper.passes in (1, 3):
        sizes.append(0)

        def count(tensor):
            sizes[-1] += tensor.nbytes
            return tensor

        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            wrapper(sheet_batch([0])[0])
    assert sizes[0] < sizes[1] < 1.05 * sizes[0]
