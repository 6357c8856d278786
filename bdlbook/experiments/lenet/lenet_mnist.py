"""Figure 1(a) of Gal and Ghahramani (2015). Every scale has the paper's nets and optimiser."""

from functools import partial

from bdlbook import data
from bdlbook.experiments.lenet import lenets
from bdlbook.experiments.lenet.lenets import CONTROLS, MODELS, Settings
from bdlbook.experiments.run.experiment import Experiment, Job, Outcome, Scale


def run(job: Job) -> Outcome:
    """Train and test one LeNet on the bundled digits, or on all of MNIST."""
    size = job.settings.data
    return lenets.run(job, data.mnist("train", size), data.mnist("test", size))


EXPERIMENT = Experiment(
    name="lenet-mnist",
    summary="LeNet on MNIST with dropout nowhere, in the dense layer, or everywhere (Figure 1a)",
    models=(*MODELS, *CONTROLS),
    scales={
        "quick": Scale(
            Settings("quick", 500, (100,), repeats=1),
            MODELS,
            (0,),
            "1 to 2 minutes on 2 CPU cores; bundled digits",
        ),
        "full": Scale(
            Settings("full", 20_000, (100, 300, 1000, 3000, 10_000), repeats=3),
            (*MODELS, *CONTROLS),
            (0, 1, 2),
            "7 to 40 minutes a run on 1 CPU core; downloads 12 MB",
        ),
        "paper": Scale(
            Settings("full", 10**7, tuple(k * 10**e for e in range(2, 7) for k in (1, 3))),
            MODELS,
            (0,),
            "an estimated 20 GPU hours; downloads 12 MB",
        ),
    },
    run=run,
    table=lenets.table,
    figure=partial(lenets.figure, data_set="MNIST"),
)
