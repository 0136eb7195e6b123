"""`wuglab fit-curves`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from wuglab.analysis.curve_charts import curves_panel
from wuglab.analysis.findings import Chart, Finding, Table
from wuglab.api.jobs import identity, long_job
from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.data.block_errors import read_block_errors
from wuglab.data.layout import ReadOptions
from wuglab.data.rows import Sources
from wuglab.data.seeds import checked_seed, derived_seed
from wuglab.data.writing import check_report_folder
from wuglab.errors import InputError
from wuglab.fitting.curve_fits import fit_curve
from wuglab.fitting.estimates import is_at_bound
from wuglab.fitting.local_pool import starts_workers
from wuglab.learners.spec import AnySpec, as_models
from wuglab.report.findings_page import Report
from wuglab.simulation.error_curves import ErrorCurves

_MORE_ORDERS = 10  # times as many, for the reported curves


@starts_workers
def fit_curves(
    study: StudyLike,
    data: Sources,
    model: AnySpec | Sequence[AnySpec],
    *,
    out: str | PathLike[str] | None = None,
    orders: int = 100,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
    **options: Unpack[ReadOptions],
) -> Report:
    """Fit models by least squares to a table of `condition`, `block` and `error` or `accuracy`.

    The search averages over `orders` orders of each condition's trials. The report uses fresh ones.
    """
    study, seed, models = load_study(study), checked_seed(seed), as_models(model)
    labels = list(map(repr, models))
    if type(orders) is not int or orders < 1 or not 0 < len(set(labels)) == len(labels):
        raise InputError("Give each --model once, and --orders as a whole number from 1 up.")
    fresh = ErrorCurves(study, _MORE_ORDERS * orders, derived_seed(seed, "report"))
    curves = ErrorCurves(study, orders, seed)
    errors, sources, notes = read_block_errors(data, curves.conditions, curves.exists, **options)
    observed = pd.DataFrame(errors, range(1, len(errors) + 1), curves.conditions)
    if out is not None:
        check_report_folder(Path(out), ("comparison", "parameters", "curves"), sources)
    rows, estimates, predicted = [], [], {}
    inputs = ["curves", identity(study), errors, models, orders, seed]
    with long_job(labels, inputs, workers, None, progress) as (pool, report):
        for label, each in zip(labels, models, strict=True):
            report(label, "searching", 0.1)
            free, point = fit_curve(each, study.space, curves, errors, seed, pool.within(label))
            fitted: Any = free.model_at(point)
            predicted[label] = fresh.table(fitted)
            squares = (predicted[label] - observed).to_numpy() ** 2
            rows.append((label, len(free), np.nansum(squares), np.sqrt(np.nanmean(squares))))
            estimates += [
                (label, name, value, is_at_bound(at))
                for axis, at in zip(free.axes, point, strict=True)
                for name, value in free.readings(axis, at).items()
            ] + [(label, name, value, False) for name, value in free.derived(point).items()]
            report(label, "done", 1.0)
    table = pd.DataFrame(rows, columns=["model", "n_parameters", "sse", "rmse"]).sort_values("sse")
    cells = [labels, curves.conditions, list(observed.index)]
    long = pd.MultiIndex.from_product(cells, names=["model", "condition", "block"]).to_frame(False)
    long["predicted"] = np.ravel([own.T for own in predicted.values()])
    long["observed"] = np.tile(errors.T.ravel(), len(labels))
    columns = ["model", "parameter", "estimate", "at_bound"]
    panels = [curves_panel(label, own, observed) for label, own in predicted.items()]
    finding = Finding(
        "Fits",
        [
            f"{name}: sum of squared error {sse:.4f}."
            for name, sse in table[["model", "sse"]].values
        ],
        [
            Table("comparison", "", table.reset_index(drop=True)),
            Table("parameters", "", pd.DataFrame(estimates, columns=columns)),
            Table("curves", "", long.dropna(subset="predicted"), shown=False),
        ],
        [Chart("curves", "The models as lines, and the data as points.", panels, 2)],
    )
    method = (
        f"Errors are on {_MORE_ORDERS * orders:,} orders a condition that the search did not use. "
        "They make no allowance for the number of parameters, and block means give no intervals."
    )
    result = Report(
        f"Errors by block: {study.title}",
        [" ".join(notes), method],
        [finding],
        seed,
        inputs=[*sources, *study.files],
    )
    if out is not None:
        result.save(out)
    return result
