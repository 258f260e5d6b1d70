"""Has processes race for tasks that depend on each other, and kills them at random."""

import asyncio
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from morse_core import Mailbox
from tests.soak.race_checker import FAULTS, Event, check
from tests.soak.racer import record, until_unlocked
from tests.support import PATIENCE, eventually


def race(room, *, racers, tasks, kills, seed=1):
    return asyncio.run(_race(room, racers, tasks, kills, random.Random(seed)))


def failures(figures):
    wrong = {name: figures[name] for name in (*FAULTS, "crashes") if figures[name]}
    return wrong | ({} if figures["integrity"] == "ok" else {"integrity": figures["integrity"]})


async def _race(room, racers, tasks, kills, dice):
    field = _Field(room, dice)
    async with Mailbox(environ=room.env) as box:
        person, after = box.acting_as(), {}
        for number in range(tasks):
            recent = list(after)[-3 * racers :]
            blockers = dice.sample(recent, min(len(recent), dice.choice([0, 1, 1, 2, 3])))
            after[(await person.add_task(f"job {number}", after=blockers)).id] = blockers
        try:
            field.line_up([f"agent{number}" for number in range(racers)])
            began = time.monotonic()
            await _harass(box, field, tasks, kills)
            seconds, crashes = round(time.monotonic() - began), field.crashes()
        finally:
            field.end()
        done = {t.id for t in await box.tasks(finished=True, limit=tasks) if t.state == "done"}
    events = field.events()
    counts = Counter(event.what for event in events)
    return {
        "seconds": seconds,
        "tasks": len(after),
        "dependencies": sum(map(len, after.values())),
        **{name: counts[name] for name in ("took", "refused", "dropping", "resumed", "killed")},
        **check(after, events, done),
        "lock_errors": counts["locked_out"],
        "crashes": crashes,
        "integrity": room.sql("PRAGMA integrity_check")[0][0],
    }


async def _harass(box, field, tasks, kills):
    """Half of the killed find their tasks again. The person drops those of the rest."""
    killed, seen, deadline = 0, 0, 0
    while await box.tasks(limit=1) and not field.crashes():
        events = field.events()
        if (finishing := len({e.task for e in events if e.what == "finishing"})) >= seen:
            seen, deadline = finishing + 1, time.monotonic() + PATIENCE
        if time.monotonic() > deadline:
            return
        latest = {event.agent: event.what for event in events}
        up = [name for name in field.processes if latest[name] != "killed"]
        if not up or killed >= min(kills, 1.2 * kills * finishing / tasks):
            await asyncio.sleep(0.05)
            continue
        victim, killed = field.dice.choice(up), killed + 1
        field.kill(victim)
        if killed % 2:
            for task_id in next(a.tasks for a in await box.roster() if a.name == victim):
                record(field.journal, "operator", "dropping", task_id)
                await until_unlocked(field.journal, "operator", box.acting_as().drop_task, task_id)
        field.start(victim).stdin.close()


class _Field:
    def __init__(self, room, dice):
        self.room, self.dice, self.processes = room, dice, {}
        self.journal = room.folder / "journal"
        self.journal.touch()

    def line_up(self, names):
        for name in names:
            self.start(name)
        eventually(lambda: len(self.events()) == len(names))
        for process in self.processes.values():
            process.stdin.close()

    def start(self, name):
        words = ["-m", "tests.soak.racer", name, self.journal, str(self.dice.random())]
        self.processes[name] = subprocess.Popen(
            [sys.executable, *words],
            env=self.room.env | {"PYTHONPATH": str(Path(__file__).parents[2])},
            cwd=self.room.folder,
            stdin=subprocess.PIPE,
        )
        return self.processes[name]

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()
        record(self.journal, name, "killed")

    def end(self):
        for process in self.processes.values():
            with process:
                process.kill()

    def crashes(self):
        """A racer ends by itself only on an error, such as being refused its own task."""
        return sum(process.poll() is not None for process in self.processes.values())

    def events(self):
        *lines, _ = self.journal.read_text().split("\n")
        return [Event(agent, what, int(task)) for agent, what, task in map(str.split, lines)]
