"""`wuglab replicate`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from wuglab.analysis.findings import Finding, Table
from wuglab.api.jobs import long_job
from wuglab.catalog.built_in import NAMES
from wuglab.catalog.claims import AVERAGED_OVER, VERDICTS
from wuglab.catalog.replication import replicate_studies
from wuglab.data.seeds import checked_seed
from wuglab.data.writing import check_report_folder
from wuglab.errors import InputError, suggestion
from wuglab.fitting.local_pool import starts_workers
from wuglab.report.findings_page import Report


@starts_workers
def replicate(
    studies: str | Sequence[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> Report:
    """Redraw the papers' figures and check their claims. `tables["claims"]` has the verdicts."""
    names = list(dict.fromkeys([studies] if isinstance(studies, str) else studies or NAMES))
    for name in (name for name in names if name not in NAMES):
        raise InputError(
            f"Only a built-in study has published claims, not '{name}'. {suggestion(name, NAMES)}"
        )
    if out is not None:
        check_report_folder(Path(out), ["claims"], [])
    workers = 1 if len(names) == 1 else workers
    with long_job(names, ["replicate", names, seed], workers, None, progress) as (pool, done):
        claims, findings = replicate_studies(names, checked_seed(seed), pool, done)
    counts = claims.groupby("study", sort=False)["verdict"].value_counts().unstack(fill_value=0)
    counts = counts.reindex(index=names, columns=VERDICTS, fill_value=0)
    reproduced, differ, by_construction, tuned, new, untested = counts.sum()
    tables = [
        Table("claims", "", claims, shown=False),
        Table("verdicts", "", counts.reset_index(), saved=False),
    ]
    report = Report(
        "The papers, replicated",
        [
            f"Fair tests of published claims: {reproduced + differ}. Reproduced: {reproduced}. "
            f"Differing: {differ}.",
            f"The rest are not counted. True by construction: {by_construction}. Tuned after "
            f"seeing the target: {tuned}. Our own new tests: {new}. In need of people's "
            f"responses: {untested}.",
            "Gibson 2015, Using Machine Learning to Understand and Influence Human Categorization "
            "Behavior; and Vong, Perfors and Navarro on labels in free sorting. Neither published "
            "its responses, so figures of them cannot be redrawn. Two standard tasks of supervised "
            "learning follow them. A trial-by-trial model's figures "
            f"are means over at least {AVERAGED_OVER} simulated participants a condition.",
        ],
        [Finding("Verdicts", tables=tables), *findings],
        seed,
        "Everything here comes from models or from published counts. A reproduced claim about a "
        "model is no evidence about people.",
    )
    if out is not None:
        report.save(out)
    return report
