"""`wuglab serve`. Nothing here may load Numba."""

from wuglab.api.reading import StudyLike
from wuglab.catalog.built_in import find_study
from wuglab.server.database import Address
from wuglab.server.hosting import Server


def serve(
    study: StudyLike, db: Address, port: int = 8000, *, host: str = "127.0.0.1", wait: bool = True
) -> Server:
    """Run a study with people, until Ctrl-C. Port 0 takes any that is free.

    With `wait=False`, as in a notebook, it returns at once. The result has `url` and `stop()`.
    """
    server = Server(find_study(study), db, host, port)
    if wait:
        print(server, "Ctrl-C stops it. Starting it again carries on.", sep="\n", flush=True)
        server.wait()
    return server
