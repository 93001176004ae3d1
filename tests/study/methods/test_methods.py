from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier
from torch.nn import functional

from pondear.study.methods.classifiers import MEASURES, Default, Forest, Neighbours, Svm, condense
from pondear.study.methods.lecture import Approximator, Classifier, Tree, families
from pondear.study.methods.networks import TorchNetwork, nllr
from pondear.study.runner import run_task

LABELS = torch.tensor([0, 3, 1, 1, 2])


def gradient(loss):
    logits = torch.randn(
        5, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    ).requires_grad_()
    return logits.detach(), torch.autograd.grad(loss(logits, LABELS), logits)[0] * len(LABELS)


def test_nllr_is_the_log_ratio_of_the_true_class_to_the_rest():
    logits, _ = gradient(nllr)
    true = logits.softmax(1)[range(5), LABELS]
    assert float(nllr(logits, LABELS)) == pytest.approx(float(-(true / (1 - true)).log().mean()))
    assert float(nllr(1000 * torch.eye(4)[LABELS], LABELS)) == pytest.approx(np.log(3) - 1000)


def test_nllr_has_its_own_gradient_and_not_that_of_cross_entropy():
    logits, slope = gradient(nllr)
    assert torch.autograd.gradcheck(lambda z: nllr(z, LABELS), logits.clone().requires_grad_())
    true = logits.softmax(1)[range(5), LABELS]
    assert torch.allclose(slope[range(5), LABELS], torch.tensor(-1.0).double())
    assert torch.allclose(slope * (1 - true[:, None]), gradient(functional.cross_entropy)[1])


@pytest.mark.parametrize("metric", MEASURES.values())
def test_condensed_examples_are_few_and_label_all_the_others(metric):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    y = (x[:, 0] > 0) + 2 * (x[:, 1] > 0)
    kept = condense(x, y, metric, rng)
    assert len(kept) < 130
    assert (KNeighborsClassifier(1, metric=metric).fit(x[kept], y[kept]).predict(x) == y).all()


def test_condensing_ends_when_equal_examples_disagree():
    assert sorted(condense(np.zeros((2, 3)), np.array([0, 1]), "cosine", np.random.default_rng(0))) == [0, 1]


@pytest.mark.parametrize(
    "method",
    [
        *(Neighbours(form, measure) for form in ("plain", "condensed", "centroid") for measure in MEASURES),
        Svm(),
        Forest(),
        TorchNetwork(),
        TorchNetwork((20, 20), "tanh", "nllr", dropout=0.3, batch_norm=True),
        TorchNetwork(groups=8, optimiser="sgd", momentum=0.9),
        Classifier((5, 5), "logistic"),
        Classifier(decay=None, starts=2, components=None),
        Tree(Classifier()),
    ],
    ids=repr,
)
def test_a_method_learns_without_the_test_labels(method, blobs, make_fold):
    fold = make_fold(*blobs)
    [(_, _, result)] = run_task(("", fold, [method]))
    assert np.mean(result.scores) >= 0.9

    label = fold.feature_set.items.label.copy()
    label[fold.test] = (label[fold.test] + 1) % 3
    misled = replace(
        fold, feature_set=replace(fold.feature_set, items=fold.feature_set.items._replace(label=label))
    )
    [_, (_, _, again)] = run_task(("", misled, [TorchNetwork(dropout=0.5), method]))
    assert again.chosen == result.chosen
    assert np.mean(again.scores) <= 0.1


def test_costs_count_what_is_stored_and_used(blobs, make_fold):
    fold = make_fold(*blobs)
    for method, size, operations in [
        (TorchNetwork(), 7 * 80 + 81 * 3, 6 * 80 + 80 * 3),
        (Default(), 7 * 80 + 81 * 3, 6 * 80 + 80 * 3),
        (Neighbours("plain", "L1"), 90 * 7, 90 * 6),
        (Neighbours("centroid", "L2"), 3 * 7, 3 * 6),
        (Classifier((4,), components=2), 6 * 2 + 3 * 4 + 5 * 3, 39),
    ]:
        result = method(fold)
        assert (result.bytes, result.operations) == (size, operations)


def test_families_join_the_most_confused_classes_up_to_four():
    counts = 50 * np.eye(8, dtype=int)
    for a, b, count in [(0, 1, 9), (2, 1, 8), (2, 3, 7), (3, 4, 2), (5, 4, 1)]:
        counts[a, b] = count
    assert families(counts) == [[0, 1, 2, 3], [4, 5]]


def test_specialists_separate_what_the_first_network_cannot(make_fold, tiny):
    """Pairs of classes differ along an axis that the first network's one component leaves out."""
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    values = np.c_[np.tile(labels // 2, (5, 1)).T, labels % 2] + rng.normal(0, 0.02, (400, 6))
    fold, node = make_fold(values, labels, np.arange(400) // 8), Classifier((4,), components=1)
    assert np.mean(node(fold).scores) < 0.8
    assert np.mean(Tree(node)(fold).scores) > 0.95


def test_a_perceptron_approximates_a_sine_and_a_line_does_not(make_fold, tiny):
    x = np.random.default_rng(0).uniform(-5, 5, 300)
    effort = replace(tiny, evaluations=600)
    fold = make_fold(np.c_[x, np.sin(x)], np.arange(300) % 2, np.arange(300) // 10, effort)
    assert np.mean(Approximator(Classifier((8,), decay=0.0))(fold).scores) < 0.02
    assert np.mean(Approximator(Classifier(()))(fold).scores) > 0.7
