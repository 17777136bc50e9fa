"""Evaluating the model that a `Federation` has trained."""

from ppdt_core.jobs.rpcs import Rpc
from ppdt_core.metrics.evaluation import Evaluation
from ppdt_miner.predicting import added_up


def evaluate(sites):
    run, options = sites.piece("p1").run, sites.job.training
    sites.open("evaluate", model="m", model_run=run, training=options, scores=True)
    sites.step(Rpc.EVALUATE)
    return Evaluation.of(*added_up(sites.replies[-len(sites.names) :]))
