"""Writes a small store of the current format, with something in every table, for later releases
to open. It never replaces one that exists."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from morse_core import Mailbox
from morse_core.config.location import Location
from morse_core.store.engines.sqlite import schema
from tests.support import Clock, service_of

ORIGIN = b"/projects/shop"


async def write(path):
    clock = Clock()
    async with Mailbox("shop", path=path, environ={}, clock=clock) as box:
        service_of(box).connection.location = Location("shop", ORIGIN)
        api = await box.join("api", role="backend", description="Owns the API", skills=["sql"])
        web = await box.join("Wéb", harness="codex")
        question = await web.post_question("skill:sql", "Which port?", subject="Ports")
        await api.wait()
        await api.reply(question.thread_id, "8080, 数据库 too")
        await web.wait()
        await api.send("*", "schema is live")
        await service_of(box).turns("Wéb").start()
        await api.send("Wéb", "schema is live")
        await web.mute(sender="api", minutes=60)
        await api.send("Wéb", "nul \0 and escape \x1b")
        await api.post_question("operator", "May I deploy?")
        await api.send("later", "welcome", queue=True)
        await web.send("api", "handed over, never confirmed")
        await api.inbox(handover=api.handover())
        await api.set_status("working", "migrating")
        async with Mailbox("other", path=path, environ={}, clock=clock) as other:
            await other.acting_as().send("operator", "a note in another room")


if __name__ == "__main__":
    kept = Path(__file__).with_name(f"format-{len(schema.MIGRATIONS)}.db")
    if kept.exists():
        sys.exit(f"{kept.name} exists, and a released store is never rewritten.")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(write(Path(folder, "mailbox.db")))
        shutil.copy(Path(folder, "mailbox.db"), kept)
