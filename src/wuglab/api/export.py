"""`wuglab export`."""

from os import PathLike
from pathlib import Path

from wuglab.data.writing import check_destination
from wuglab.errors import InputError
from wuglab.server.database import Address, explained, file_of, open_database, snapshot, url_of
from wuglab.server.export import Export, export_ids, export_to
from wuglab.server.runs import BOTS, PEOPLE, PILOTS


def export(
    db: Address,
    out: str | PathLike[str],
    *,
    include_bots: bool = False,
    include_pilots: bool = False,
    ids: str | PathLike[str] | None = None,
) -> Export:
    """Write a Psych-DS data set. The server may be running.

    `ids` is a file, outside the data set, for the recruiters' ids.
    """
    url, folder = url_of(db), Path(out)
    check_destination(folder, folder=True)
    if ids is not None:
        check_destination(Path(ids), folder=False, inputs=[file_of(url)])
        if folder.resolve() in Path(ids).resolve().parents:
            raise InputError("--ids must be outside --out, so that the data set can be shared.")
    engine = open_database(url, create=False)
    try:
        with explained(url), snapshot(engine) as connection:
            pools = [PEOPLE, *[BOTS] * include_bots, *[PILOTS] * include_pilots]
            result = export_to(connection, folder, pools)
            if ids is not None:
                export_ids(connection, Path(ids))
        return result
    finally:
        engine.dispose()
