"""The connection of someone who has, or awaits, a partner."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from fastapi import WebSocket, WebSocketDisconnect
from pydantic_core import to_json

from wuglab.server.clerk import Clerk, Mailbox
from wuglab.server.guards import parsed
from wuglab.server.lab import Lab
from wuglab.server.messages import Refusal, Signal
from wuglab.server.runs import Run

_SILENCE_SECONDS = 20


def partner_socket(
    clerk: Clerk, caller: Callable[[Lab, str], Run]
) -> Callable[[WebSocket], Awaitable[None]]:
    async def serve(socket: WebSocket) -> None:
        await socket.accept()
        mailbox, token, owner = Mailbox(), "", 0

        def job(signal: Signal, lab: Lab, now: float) -> None:
            nonlocal owner
            run = caller(lab, token)
            lab.pairing.receive(now, run, signal)
            earlier = clerk.mailboxes.get(run.id, mailbox)
            if earlier is not mailbox:
                earlier.put_nowait(None)
            owner, clerk.mailboxes[run.id] = run.id, mailbox

        def gone(lab: Lab, _now: float) -> None:
            if clerk.mailboxes.get(owner) is mailbox:
                del clerk.mailboxes[owner]
                lab.pairing.disconnect(lab.runs[owner])

        sending = asyncio.create_task(_send(socket, mailbox))
        with suppress(TimeoutError):
            while True:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    message = await socket.receive()
                if message["type"] == "websocket.disconnect":
                    break
                try:
                    signal = parsed(message.get("text") or "", Signal)
                    token = token or signal.token or ""
                    await clerk.do(partial(job, signal))
                except Refusal as refusal:
                    mailbox.put_nowait({"stage": "refused", **refusal.body})
                    if refusal.body["error"] != "illegal":
                        break
        mailbox.put_nowait(None)
        await sending
        with suppress(Refusal):
            await clerk.do(gone)

    return serve


async def _send(socket: WebSocket, mailbox: Mailbox) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # both mean that the other end has gone
        while (message := await mailbox.get()) is not None:
            await socket.send_text(to_json(message).decode())
        await socket.close()
