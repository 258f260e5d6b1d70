"""Scripted agents finish dependent tasks, while two `morse land`s run and are killed.

The agents and the person share this process, and use the Python API.
"""

import asyncio
import json
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil

from morse_core.errors import InputError
from morse_core.system.clock import system_clock
from tests.soak import landing_checker
from tests.support.shop import opened
from tests.work.landing_support import fleet

FAULTS = (
    *("lost_commits", "lost_lines", "lost_submodule_moves", "own_files_changed"),
    *("files_unlike_the_base", "unchecked_trees", "not_landed", "land_errors"),
)
_UNLANDED_AT_ONCE = 12
_STUCK_SECONDS = 90
_TICK = 0.1
_MARKERS = re.compile(r"^(<{7}|={7}|>{7}).*\n", re.MULTILINE)
# The person asks for a pause, and squashes during it. So the base moves under a running `land`.
_CHECK = """mv ~/pause-wanted ~/paused 2>/dev/null; while [ -e ~/paused ]; do sleep 0.05; done
[ "$(git -C lib rev-parse HEAD)" = "$(git rev-parse HEAD:lib)" ] || exit 2
ls broken-* 2>/dev/null && exit 1
git rev-parse HEAD^{tree} >> ~/passed"""


def soak(room, *, agents=8, tasks=200, kills=50, seed=1):
    async def run():
        async with opened(room, system_clock) as shop:
            return await _Soak(shop, tasks, kills, seed).run(agents)

    return asyncio.run(run())


def failures(figures):
    return {name: figures[name] for name in FAULTS if figures[name]}


class _Soak:
    def __init__(self, shop, tasks, kills, seed):
        self.shop, self.home, self.wanted, self.kills = shop, shop.room.folder, tasks, kills
        self.dice, self.notes, self.counts = random.Random(seed), landing_checker.Notes(), Counter()
        self.added, self.unlanded, self.tries = [], {}, Counter()
        self.in_the_way, self.moving_submodule = {}, None
        self.kills_begun, self.is_over = 0, False

    async def run(self, agent_count):
        shop, began = self.shop, time.monotonic()
        shop.add_submodule()
        start = shop.git("rev-parse", "main")
        agents = [await shop.agent(f"agent{number}") for number in range(agent_count)]
        fleet(shop, check=_CHECK)
        (self.home / "passed").touch()
        self.notes.own_files = {
            "cart.py": "a draft\n",
            "ideas.txt": "untracked\n",
            ".env": "ignored\n",
            "local/.gitignore": "*\n",
        }
        shop.write(self.notes.own_files)
        async with asyncio.TaskGroup() as group:
            for job in (*map(self.work, agents), self.land(), self.land(), self.oversee()):
                group.create_task(job)
        passed = set((self.home / "passed").read_text().split())
        landed = sum(task.landed for task in await shop.box.tasks(finished=True, limit=1000))
        return {
            "seconds": round(time.monotonic() - began),
            "tasks": len(self.added),
            "land_errors": 0,
            **dict(sorted(self.counts.items())),
            **landing_checker.check(shop, self.notes, start, passed),
            "not_landed": self.wanted - landed,
        }

    async def work(self, agent):
        while not self.is_over:
            if task := await agent.take_task():
                await self.mend_conflicts(agent, task)
                self.edit(agent, task)
                self.notes.commits.append((await agent.finish_task(task.id)).task.commit)
            await asyncio.sleep(_TICK * 3)

    async def mend_conflicts(self, agent, task):
        """Keeps both sides of each conflict, and takes the task again while that is advised."""
        while task.conflicts:
            self.counts["conflicts_mended"] += 1
            for path in task.conflicts:
                lines = _MARKERS.sub("", self.shop.read(path, by=agent)).splitlines(keepends=True)
                self.shop.write({path: "".join(dict.fromkeys(lines))}, by=agent)
            if f"take task {task.id} again" not in task.advice:
                return
            task = await agent.take_task(task.id)
        assert not task.advice, task.advice

    def edit(self, agent, task):
        shop, roll = self.shop, self.dice.random
        self.tries[task.id] += 1
        paths = [self.in_the_way.get(task.id, f"work/{task.id}")]
        if self.tries[task.id] > 1:
            for file in shop.tree(agent).glob("broken-*"):
                file.unlink()
        else:
            paths += [f"shared-{self.dice.randrange(2)}"] if roll() < 0.25 else []
            shop.write({f"broken-{task.id}": ""} if roll() < 0.1 else {}, by=agent)
            if roll() < 0.1 and self.moving_submodule not in self.unlanded:
                self.move_submodule(agent, task)
        for path in paths:
            line = f"task {task.id}, try {self.tries[task.id]}"
            shop.write({path: f"{shop.read(path, by=agent) or ''}{line}\n"}, by=agent)
            self.notes.lines[path].add(line)

    def move_submodule(self, agent, task):
        shop, lib = self.shop, self.shop.tree(agent) / "lib"
        if self.notes.submodule_commit in (None, shop.git("rev-parse", "HEAD", cwd=lib)):
            shop.git("commit", "--allow-empty", "--message", f"task {task.id}", cwd=lib)
            self.notes.submodule_commit = shop.git("rev-parse", "HEAD", cwd=lib)
            self.moving_submodule = task.id
            self.counts["submodule_moves"] += 1

    async def oversee(self):
        """Plays the person, until every task has landed or none has for too long."""
        progress, deadline = None, 0
        while self.unlanded or len(self.added) < self.wanted:
            # An agent's mailbox looks without starting git.
            tasks = await self.shop.boxes["agent0"].tasks(finished=True, limit=1000)
            self.unlanded = {t.id: t for t in tasks if not (t.landed and t.state == "done")}
            if progress != (progress := len(tasks) - len(self.unlanded)):
                deadline = time.monotonic() + _STUCK_SECONDS
            if time.monotonic() > deadline:
                break
            while len(self.unlanded) < _UNLANDED_AT_ONCE and len(self.added) < self.wanted:
                await self.add_task()
            if self.counts["reopened"] < len(self.added) // 12:
                await self.reopen_one_that_is_built_on()
            if (self.home / "paused").exists():
                self.squash_one()
                await self.shop.box.overview()
                (self.home / "paused").unlink()
            elif self.counts["squashed"] < len(self.added) // 12:
                (self.home / "pause-wanted").touch()
            landing_checker.look_at_own_files(self.shop, self.notes)
            await asyncio.sleep(_TICK)
        self.is_over = True
        for name in ("pause-wanted", "paused"):
            (self.home / name).unlink(missing_ok=True)

    async def add_task(self):
        recent = self.added[-10:]
        after = self.dice.sample(recent, min(len(recent), self.dice.choice([0, 0, 1, 1, 2])))
        task = await self.shop.person.add_task(f"job {len(self.added)}", after=after)
        self.added.append(task.id)
        self.unlanded[task.id] = task
        self.counts["dependencies"] += len(after)
        if len(self.added) % 15 == 0 and not self.tries[task.id]:
            path = self.in_the_way[task.id] = f"local/{task.id}"
            self.notes.own_files[path] = "ignored, and where the task will put a file\n"
            self.shop.write({path: self.notes.own_files[path]})

    def finished(self):
        return [task for task in self.unlanded.values() if task.state == "done"]

    async def reopen_one_that_is_built_on(self):
        built_on = {one for task in self.finished() for one in task.after}
        if tasks := [task for task in self.finished() if task.id in built_on]:
            with suppress(InputError):  # a `land` has just sent it back
                await self.shop.person.reopen_task(self.dice.choice(tasks).id, "Once more.")
                self.counts["reopened"] += 1

    def squash_one(self):
        shop = self.shop
        for task in self.finished():
            trial = shop.git("merge-tree", "--write-tree", "main", task.commit, check=False).split()
            if len(trial) != 1:
                continue
            paths = shop.git("diff", "--name-only", "main", trial[0]).splitlines()
            if paths and not any(path.startswith(("broken-", "local/")) for path in paths):
                shop.git("merge", "--squash", task.commit)
                shop.git("commit", "--message", f"Squash task {task.id}")
                self.notes.squashed[shop.git("rev-parse", "main")] = task.commit
                self.counts["squashed"] += 1
                return

    async def land(self):
        while not self.is_over:
            await asyncio.sleep(_TICK)
            if not self.finished():
                continue
            command = self.shop.room.start("land", "--all", "-y", "--json", **self.shop.command())
            self.counts["lands"] += 1
            if is_doomed := self.kills_begun < self.kills * len(self.added) / self.wanted:
                self.kills_begun += 1
                await asyncio.to_thread(self.kill, command, with_git=self.kills_begun % 3 == 0)
            out, errors = await asyncio.to_thread(command.communicate)
            if command.returncode == -signal.SIGKILL:
                self.counts["sigkills"] += 1
            else:
                self.kills_begun -= is_doomed
                self.read_results(out, errors)

    def kill(self, command, *, with_git):
        """Kills `land` at a random moment or, `with_git`, during the base's fast-forward."""
        journal = self.shop.repository.own_folder / "landing.json"
        deadline = time.monotonic() + (10 if with_git else self.dice.uniform(0, 1))
        while command.poll() is None and time.monotonic() < deadline:
            with suppress(psutil.Error):
                if with_git and journal.exists():
                    children = psutil.Process(command.pid).children()
                    for git in (child for child in children if "--ff-only" in child.cmdline()):
                        command.kill()
                        git.kill()
                        self.counts["fast_forwards_killed"] += 1
                        return
            time.sleep(0.001 if with_git else 0.02)
        command.kill()

    def read_results(self, out, errors):
        if not out:
            self.counts["land_errors"] += 1
            print(errors.decode())
            return
        for result in json.loads(out)["results"]:
            text = result["text"]
            if result["outcome"] == "sent back":
                self.counts["conflicts" if "conflicts" in text else "failed_checks"] += 1
            elif "in the way" in text:
                self.clear_the_way(re.findall(r"local/\d+", text))
            elif "`git " in text or "alone fails" in text:
                self.counts["land_errors"] += 1
                print(text)

    def clear_the_way(self, paths):
        landing_checker.look_at_own_files(self.shop, self.notes)
        for path in paths:
            if self.notes.own_files.pop(path, None):
                self.shop.write({path: None})
                self.counts["files_in_the_way"] += 1
