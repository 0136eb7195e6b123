"""`wuglab simulate`."""

from os import PathLike
from pathlib import Path

import pandas as pd

from wuglab.api.reading import StudyLike
from wuglab.api.studies import load_study
from wuglab.data.writing import check_destination, save_table
from wuglab.errors import InputError
from wuglab.learners.spec import AnySpec, as_any_model, as_model
from wuglab.simulation.boards import simulate_boards
from wuglab.simulation.participants import simulate_study


def simulate(
    study: StudyLike,
    model: AnySpec,
    participants: int | None = None,
    *,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
    probabilities: bool = False,
) -> pd.DataFrame:
    """So many simulated participants in each condition, as a trial table or a sort table.

    >>> simulate("test-item-order", "prototype(lapse=0.1)", 3).groupby("condition").size().to_dict()
    {'L-to-R': 273, 'R-to-L': 273}
    """
    loaded = load_study(study)
    if out is not None:
        check_destination(Path(out), folder=False, inputs=loaded.files)
        _refuse_replacing_real_data(Path(out))
    if loaded.boards:
        table = simulate_boards(loaded, as_any_model(model), participants, seed, probabilities)
    else:
        table = simulate_study(loaded, as_model(model), participants, seed, probabilities)
    if out is not None:
        save_table(table, Path(out))
    return table


def _refuse_replacing_real_data(path: Path) -> None:
    """Simulated and real tables have one shape, and often similar names."""
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline(100_000)
        responses = b"response" in header.lower() or b"pile" in header.lower()
        if responses and b",simulated,model" not in header:
            raise InputError(
                f"{path} holds responses that simulate did not write. Choose another --out."
            )
