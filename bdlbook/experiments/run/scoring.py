"""Testing a trained classifier both ways, and the side tables that say how sure the scores are.

A test error varies for three separate reasons. Training seeds give the runs of a record, masks
give the ``repeats`` of a run, and ``mistakes`` keeps what is needed to judge the luck of the test
images.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bdlbook import metrics
from bdlbook._support.seeds import derive
from bdlbook.mc import mc_sample
from bdlbook.temperature import nll_of, search

Row = dict[str, Any]
Tables = dict[str, list[Row]]
PASSES = (1, 2, 3, 5, 10, 20, 30, 50, 100)  # the values of T at which the error is recorded


def standard_logits(model: nn.Module, images: Tensor) -> Tensor:
    """The logits by weight averaging, in true float32: by default cuDNN rounds to TF32."""
    batches = images.contiguous(memory_format=torch.channels_last).split(
        16 if images.is_cpu else 500
    )
    model.eval()
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return torch.cat([model(x) for x in batches])


def standard_probs(model: nn.Module, images: Tensor) -> Tensor:
    """The class probabilities by weight averaging."""
    return standard_logits(model, images).softmax(1)


def scores(probs: Tensor, labels: Tensor) -> Row:
    """The columns of a classification row."""
    return {
        "error": metrics.error(probs, labels),
        "nll": metrics.nll(probs, labels),
        "calibration_error": metrics.calibration_error(probs, labels),
    }


def percent(wrong: Tensor) -> float:
    """The error, given for each image whether it is wrong."""
    return 100 * int(wrong.sum()) / len(wrong)


def one_pass_test(logits: Tensor, labels: Tensor, method: str) -> tuple[Tables, Tensor]:
    """The tables of a method that draws no masks, and its probabilities with a temperature."""
    probs, (cooled, temperature) = logits.softmax(1), tempered(logits[None], labels)
    tables = {
        "rows": [{"method": method, **scores(probs, labels)}],
        "mistakes": [{"method": method, **mistakes(probs.argmax(1) != labels)}],
        "tempered": [{"method": method, "temperature": temperature, **scores(cooled, labels)}],
    }
    return tables, cooled


def mc_row(passes: Tensor, labels: Tensor) -> Row:
    """The row of MC dropout, given each pass's probabilities, ``[T, N, classes]``."""
    probs = passes.mean(0)
    information = (metrics.entropy(probs).mean() - metrics.entropy(passes, 2).mean()).item()
    return {"method": "mc", **scores(probs, labels), "mutual_information": information}


def both_ways(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    samples: int,
    repeats: int,
    seed: int,
    batch_size: int | None = None,
) -> Tables:
    """Score weight averaging once and MC dropout ``repeats`` times, each with its own masks.

    The first repeat is the one in ``rows`` and ``tempered``.
    """
    logits = standard_logits(model, images)
    tables, cooled = one_pass_test(logits, labels, "standard")
    standard, parts = logits.softmax(1), [tables]
    for repeat in range(repeats):
        logits = mc_sample(model, images, samples, seed=derive(seed, repeat), batch_size=batch_size)
        passes = logits.softmax(2)
        parts.append(labelled(_side_studies(passes, standard, labels), repeat=repeat))
        if repeat == 0:
            probs, temperature = tempered(logits, labels)
            row = {"method": "mc", "temperature": temperature, **scores(probs, labels)}
            row |= paired_nll(cooled, probs, labels)
            parts.append({"rows": [mc_row(passes, labels)], "tempered": [row]})
    return joined(parts)


def _side_studies(passes: Tensor, standard: Tensor, labels: Tensor) -> Tables:
    probs = passes.mean(0)
    wrong = probs.argmax(1) != labels
    counts = [t for t in PASSES if t <= len(passes)]
    return {
        "repeats": [scores(probs, labels)],
        "paired": [
            paired(standard.argmax(1) != labels, wrong) | paired_nll(standard, probs, labels)
        ],
        "mistakes": [{"method": "mc", **mistakes(wrong)}],
        "passes": [{"samples": t, **scores(passes[:t].mean(0), labels)} for t in counts],
    }


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    """:func:`bdlbook.fit_temperature`'s search, to three digits, for logits ``[T, N, classes]``."""
    return search(nll_of(logits, labels), reach=4, tolerance=1e-3)


def tempered(logits: Tensor, labels: Tensor) -> tuple[Tensor, float]:
    """The mean softmax of logits ``[T, N, classes]`` after temperature scaling, and its divisor.

    These networks have trained on every other image. So the odd test images get the temperature
    that suits the even ones, and the reverse: no image's label affects its own probabilities.
    """
    temperatures = [best_temperature(logits[:, i::2], labels[i::2]) for i in (1, 0)]
    scaled = logits.clone()
    for i, temperature in enumerate(temperatures):
        scaled[:, i::2] /= temperature
    return scaled.softmax(2).mean(0), sum(temperatures) / 2


def paired(standard: Tensor, mc: Tensor) -> Row:
    """McNemar's exact test, given for each image whether each method got it wrong.

    Only the images on which the methods differ carry evidence. If the methods are equally good,
    each such image is a fair coin.
    """
    from scipy.stats import binomtest  # slow to import

    fixed, broken = int((standard & ~mc).sum()), int((mc & ~standard).sum())
    p_value = float(binomtest(fixed, fixed + broken).pvalue) if fixed + broken else 1.0
    return {"fixed": fixed, "broken": broken, "p_value": p_value}


def paired_nll(standard: Tensor, mc: Tensor, labels: Tensor) -> Row:
    """How far MC dropout lowers the NLL, with the standard error of that mean over images."""
    before, after = (p.gather(1, labels[:, None]).cpu().double().log() for p in (standard, mc))
    gains = after - before
    return {"nll_gain": gains.mean().item(), "nll_gain_se": gains.std().item() / len(gains) ** 0.5}


def mistakes(wrong: Tensor) -> Row:
    """One bit for each image, in hexadecimal. :func:`bdlbook.results.mistakes` reads it."""
    return {"images": len(wrong), "wrong": np.packbits(wrong.cpu().numpy()).tobytes().hex()}


def labelled(tables: Tables, **columns: Any) -> Tables:
    """The same tables, with these columns in front of every row."""
    return {name: [columns | row for row in rows] for name, rows in tables.items()}


def joined(parts: Sequence[Tables]) -> Tables:
    """The rows of tables with the same name, one after another."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: [row for part in parts for row in part.get(name, [])] for name in names}
