"""Imports the ArborZ stages, so that `rail.stages.import_and_attach_all()` finds them."""

from rail.estimation.algos.arborz import ArborZEstimator, ArborZInformer

__all__ = ["ArborZEstimator", "ArborZInformer"]
