"""The first row of the paper's Table 1: the released Network in Network, tested two ways.

Nothing is trained, so every row has ``step`` 0, and a ``seed`` is one repeat of the MC test.
"""

import time
from dataclasses import dataclass

from bdlbook import data
from bdlbook.experiments.deep import table_one
from bdlbook.experiments.deep.fourier import BATCH, quickened
from bdlbook.experiments.run import cifar, scoring
from bdlbook.experiments.run.experiment import Experiment, Job, Outcome, Scale
from bdlbook.models import nin


@dataclass(frozen=True)
class Settings:
    """The paper's test: every image gets every pass."""

    samples: int = 100


def run(job: Job) -> Outcome:
    """Test the released weights once by weight averaging and once by MC dropout."""
    model = nin(seed=0)
    model.load_state_dict(data.nin_weights())
    quickened(model, job.device)
    images, labels = cifar.whitened(0)[1].to(job.device)
    began, samples = time.monotonic(), job.settings.samples
    tables = scoring.both_ways(model, images, labels, samples, 1, job.seed, BATCH)
    tables = scoring.labelled(tables, model=job.model, seed=job.seed, step=0)
    return Outcome(tables, time.monotonic() - began)


COST = "15 to 60 minutes a run on 1 CPU core; downloads 174 MB"
EXPERIMENT = Experiment(
    name="nin-released",
    summary="Network in Network's released weights on CIFAR-10, with 100 passes (Table 1)",
    models=("nin",),
    scales={
        "full": Scale(Settings(), ("nin",), (0, 1, 2), COST),
        "paper": Scale(Settings(), ("nin",), (0, 1, 2, 3, 4), COST),
    },
    run=run,
    table=table_one.table,
    figure=table_one.figure,
)
