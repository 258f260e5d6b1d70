"""Writes a small store of each engine's current format, for later releases to open.

It never replaces one that exists.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

from morse_core import Mailbox
from morse_core.config.location import Location
from morse_core.store.engines.postgres import schema as postgres_schema
from morse_core.store.engines.sqlite import schema
from morse_core.system.clock import Moment
from morse_core.types.agents import Usage
from morse_core.types.code import Changes, Code
from morse_core.types.tasks import NewTask
from morse_core.types.tokens import NewToken
from tests.store.postgres.cluster import Cluster
from tests.support import Clock, service_of

WRITTEN_AT = Moment(wall=1_800_000_000.0, steady=1000.0)
ORIGIN = b"/projects/shop"
CODE = Code("morse/builder", "c0ffee" + "0" * 34)
CHANGES = Changes("builder", CODE.branch, "main", commits=1, added=9, files=("export.py",))
USAGE = Usage(input=1200, output=300, cached=800, context=1500, window=200_000, cost=0.25)
_DUMP_HEAD = """\
-- The rows that sample.py wrote to PostgreSQL. They go on top of this format's migrations.
SET session_replication_role = replica;  -- no triggers, since the tallies are here
DELETE FROM morse_store;
"""


async def write(environ):
    clock = Clock(*WRITTEN_AT)
    async with Mailbox("shop", environ=environ, clock=clock) as box:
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
        async with Mailbox("other", environ=environ, clock=clock) as other:
            await other.acting_as().send("operator", "a note in another room")
            await _write_work(service_of(other))


async def _write_work(room):
    tasks, turns = room.act_as("builder").tasks, room.turns("builder")
    task = await tasks.add(NewTask("Page the export"))
    await tasks.take(task.id)
    await tasks.finish(task.id, "Paged by 100", CODE)
    await turns.record_changes(CHANGES)
    await turns.record_usage({"first": USAGE})
    await room.tokens.add(NewToken("later", "d" * 64))


def keep_sqlite(kept, folder):
    asyncio.run(write({"MORSE_HOME": folder}))
    shutil.copy(Path(folder, "mailbox.db"), kept)


def keep_postgres(kept, folder):
    with Cluster() as cluster:
        asyncio.run(write({"MORSE_HOME": folder, "MORSE_DB": cluster.url}))
        kept.write_text(_DUMP_HEAD + cluster.dump_rows())


if __name__ == "__main__":
    for name, keep in {
        f"format-{len(schema.MIGRATIONS)}.db": keep_sqlite,
        f"postgres-format-{len(postgres_schema.MIGRATIONS)}.sql": keep_postgres,
    }.items():
        if (kept := Path(__file__).with_name(name)).exists():
            print(f"{name} exists, and a released store is never rewritten.")
            continue
        with tempfile.TemporaryDirectory() as folder:
            keep(kept, folder)
