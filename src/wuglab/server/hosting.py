"""A running server."""

import os
import secrets
import socket
import threading
from typing import Self

import uvicorn

from wuglab import limits
from wuglab.design.study import Study
from wuglab.errors import InputError
from wuglab.server.app import create_app
from wuglab.server.database import Address, named
from wuglab.server.recruiters import SECRET_VARIABLE, Recruiter
from wuglab.server.store import Store

_SHORTEST_SECRET = 12


class Server:
    """It runs in a thread of its own, until `stop` or the end of a `with` block."""

    def __init__(self, study: Study, db: Address, host: str, port: int) -> None:
        self.study, self._made_up = study, not os.environ.get(SECRET_VARIABLE)
        self.secret = os.environ.get(SECRET_VARIABLE) or secrets.token_urlsafe(18)
        if len(self.secret) < _SHORTEST_SECRET or not all("!" <= c <= "~" for c in self.secret):
            raise InputError(
                f"{SECRET_VARIABLE} needs {_SHORTEST_SECRET}+ ASCII characters, and no space."
            )
        Recruiter(study.recruitment, False)  # its mistakes, before the database is touched
        if any(procedure.partner for procedure in study.procedures.values()):
            from wuglab.server.model_partner import try_out

            try_out(study)
        listener = _listening(host, port)
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        self.url = f"http://{shown}:{listener.getsockname()[1]}/"
        try:
            self._store = Store(study, db)
        except BaseException:
            listener.close()
            raise
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(
                create_app(self._store, self.secret),
                log_level="warning",
                access_log=False,  # addresses hold recruiters' ids
                ws="websockets-sansio",
                ws_max_size=limits.SOCKET_BYTES,
                ws_per_message_deflate=False,
                timeout_keep_alive=30,
                timeout_graceful_shutdown=3,
                server_header=False,
            )
        )
        self._thread = threading.Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until Ctrl-C."""
        try:
            while self._thread.is_alive():
                self._thread.join(0.5)
        except KeyboardInterrupt:
            pass
        finally:
            self.stop()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        store, key = self._store, f"#{self.secret}" * self._made_up
        lines = [
            f"{self.study.title}, version {store.version}, in {named(store.url)}",
            f"Participants: {self.url}",
            f"Dashboard:    {self.url}dashboard{key}",
        ]
        if self._made_up:
            lines.append(
                f"The secret after # is new at each start. Set {SECRET_VARIABLE} to keep one."
            )
        if store.is_new_version and store.version > 1:
            lines.append(
                "The study has changed. Counts start again, and earlier data are kept apart."
            )
        if not all(procedure.consent for procedure in self.study.procedures.values()):
            lines.append("The consent form is a placeholder. Put yours in [procedure] as consent.")
        return "\n".join(lines)


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}.") from None
