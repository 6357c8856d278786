"""The recorded results, and the format that ``bdlbook reproduce`` writes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bdlbook._support.files import atomic

__all__ = ["load", "mistakes"]

FORMAT = 1
HERE = Path(__file__).parent


def load(name: str | Path) -> dict[str, Any]:
    """Read a record: one of the book's by name (``"lenet-mnist"``), or your own by its path.

    A record has the keys ``format`` (1), ``experiment``, ``scale``, ``command``, ``settings``,
    ``provenance`` (for each run: commit, a hash of the ``code``, library versions, hardware and
    seconds) and ``rows``.
    Classification rows have ``model``, ``method`` (``"standard"`` for weight averaging, or
    ``"mc"``), ``seed``, ``step``, ``error`` in percent and, where every image had all its
    passes, ``nll`` in nats and ``calibration_error``. An ``"mc"`` row may have the mean
    ``mutual_information``. Side studies are further lists of rows:

    - ``repeats``: the last MC test again, with other masks.
    - ``passes``: the scores after ``samples`` passes.
    - ``paired``: how many of weight averaging's mistakes MC dropout ``fixed``, how many right
      answers it has ``broken``, and the ``p_value`` of McNemar's exact test. A row may also have
      the fall in NLL, ``nll_gain``, and its standard error over images, ``nll_gain_se``.
    - ``mistakes``: which images were wrong. :func:`bdlbook.results.mistakes` reads it.
    - ``tempered``: the scores with the logits divided by a ``temperature``. Each half of the test
      images gets the one that suits the other half.
    - ``rescaled``: the same with a factor and an offset for each class. Its ``"mc"`` rows also
      have the columns of ``paired``.
    - ``remeasured``: weight averaging in a DSN that trained with BatchNorm, once its statistics are
      measured again with dropout off. A row also has its ``tempered_nll``, its mistakes, and how
      many of those MC dropout ``fixed``, with ``broken`` and the ``p_value``.
    - ``stopping`` and ``checks``, in records of 0.1.0 only: the ``mean_passes`` and ``spread`` of a
      rule that stopped sampling early, and how many of the stopped ``images`` ``changed`` class
      when they were given the rest. ``passes`` then says how many were still ``sampled``.
    - ``control``: the rows of a model or a method that is not in the paper: ``lenet-ip-relu``,
      ``lenet-pooled``, and lenet-all with ``"corrected"`` pooling.
    - ``mirrored``: the scores when each image and its mirror image share the passes.
    - ``training``: the number format of the ``products`` in training, and its ``seconds``.

    Where a side study was done for each repeat of the MC test, its rows have a ``repeat``.

    These experiments have columns and side studies of their own:

    - ``uci``, ``uci-rivals`` and ``uci-gap``: rows have ``dataset``, ``split`` and ``method``,
      which may also be ``"map"``, ``"ensemble"``, ``"laplace"`` or ``"mean-field"``. Their
      ``rmse``, ``log_likelihood``, ``precision`` and mean predictive ``sd`` are in the targets'
      units. The book's ``uci`` lacks ``sd``, ``over_mc``, ``coverage`` and ``strength``.
      ``over_mc`` is the log-likelihood less MC dropout's on that split, and ``coverage`` the share
      of targets in the central 95% interval. The chosen settings are ``strength`` (N / 2 times the
      weight decay) and any ``p_drop`` or ``elbo_variance``. ``validation`` has each setting's mean
      ``log_likelihood``, and the number of splits by which it was ``chosen``.
    - ``shift-mnist``: ``method`` may also be ``"temperature"``, ``"laplace"``, ``"ensemble"``, or a
      control as confident as MC dropout: ``"matched"`` (trained without dropout) or
      ``"standard-matched"``. Rows have the ``angle`` in degrees, ``samples``, ``brier`` and the
      mean ``confidence``. ``rates`` has such rows for every ``p_drop``, and ``passes`` for other
      numbers of ``samples``. ``unfamiliar`` has the ``auroc`` of each ``score``, ``referral`` the
      ``error`` once a share is ``referred``, ``temperature`` its fitted ``value``, ``validation``
      each setting's held-out ``nll``, and ``chosen`` the settings that were kept.
    - ``small-mnist``: rows have the ``size`` of the training set, and include the controls.
    - ``active-mnist``: ``model`` is the rule, and rows have the number of ``labels``. ``acquired``
      lists the labelled ``images`` in order, by their places in the training set.
    - ``sentiment``: ``method`` is ``"standard"``, ``"mc"`` or ``"head"``, with or without
      ``"-tempered"``. Rows have a ``dataset``, the mean ``confidence``, and the ``auroc`` with
      which entropy finds the method's own mistakes. ``auroc_information`` is that of the mutual
      information, and 0.5 for one pass. ``unfamiliar`` has both for finding the questions, and
      ``length`` the same for a sentence's shortness. ``paired`` and ``unfamiliar_paired`` have a
      method's scores less a ``baseline``'s, whose uncertainty is always its entropy. A column
      ending in ``_se`` is a bootstrap standard error. ``passes`` is for ``"mc-tempered"``, and
      ``cost`` has processor ``seconds``.
    """
    recorded = {path.stem: path for path in sorted(HERE.glob("*.json"))}
    path = recorded.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise FileNotFoundError(
            f"{str(name)!r} is neither a file nor a recorded result ({', '.join(recorded)})."
        )
    return read(path)


def mistakes(
    record: dict[str, Any], model: str, method: str, seed: int = 0, *, repeat: int = 0
) -> torch.Tensor:
    """Which test images a run got wrong at its last step: ``[N]`` booleans, in the data's order.

    Of the records made by 0.1.0, only ``deep-cifar10`` lists them for every ``repeat``.
    """
    wanted = (model, method, seed, repeat)
    for row in record.get("mistakes", []):
        if (row["model"], row["method"], row["seed"], row.get("repeat", 0)) == wanted:
            bits = np.unpackbits(np.frombuffer(bytes.fromhex(row["wrong"]), dtype=np.uint8))
            return torch.from_numpy(bits[: row["images"]]).bool()
    raise ValueError(
        f"The record lists no mistakes of {model}, method {method!r}, seed {seed}, repeat {repeat}."
    )


def read(path: Path) -> dict[str, Any]:
    """Read a results file, whole."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged or is not a bdlbook result. Move it away, and "
            "`bdlbook reproduce` will write it again."
        ) from error
    if version != FORMAT:
        raise ValueError(f"{path} has results format {version}. Upgrade bdlbook.")
    return record


def write(path: Path, record: dict[str, Any]) -> None:
    """Write a results file in one step, with one row on each line."""

    def text(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        return json.dumps(value)

    entries = [f' "{key}": {text(value)}' for key, value in {"format": FORMAT, **record}.items()]
    with atomic(path) as file:
        file.write(("{\n" + ",\n".join(entries) + "\n}\n").encode())


def file_name(experiment: str, scale: str) -> str:
    """``NAME.json``, or ``NAME.paper.json`` at the paper's scale."""
    return f"{experiment}.paper.json" if scale == "paper" else f"{experiment}.json"
