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

from morse_core.errors import InputError
from morse_core.system.clock import system_clock
from tests.soak import landing_checker
from tests.support.git_wrapper import wrap_git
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
_REDONE_CONFLICTS = re.compile(r"now conflicts with your work in (.+)\. Edit those files")
# The person asks for a pause, and squashes during it. So the base moves under a running `land`.
_CHECK = """mv ~/pause-wanted ~/paused 2>/dev/null; while [ -e ~/paused ]; do sleep 0.05; done
[ "$(git -C lib rev-parse HEAD)" = "$(git rev-parse HEAD:lib)" ] || exit 2
ls broken-* 2>/dev/null && exit 1
git rev-parse HEAD^{tree} >> ~/passed"""
# A fast-forward takes a few milliseconds, too few to find it from outside and kill it.
_DEADLY_GIT = """case " $* " in *" --ff-only "*)
    "$real_git" "$@" &
    sleep "$KILL_AFTER"
    kill -KILL $! $PPID
    wait $! || echo killed >> ~/fast-forwards
    exit;;
esac"""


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
        (self.home / "fast-forwards").touch()
        self.deadly_path = wrap_git(self.home, shop.env["PATH"], _DEADLY_GIT)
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
        self.counts["fast_forwards_killed"] = len((self.home / "fast-forwards").read_text().split())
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
                self.notes.commits.append(await self.finish(agent, task))
            await asyncio.sleep(_TICK * 3)

    async def mend_conflicts(self, agent, task):
        """Mends each conflict, and takes the task again while that is advised."""
        while task.conflicts:
            self.keep_both_sides(agent, task.conflicts)
            if f"take task {task.id} again" not in task.advice:
                return
            task = await agent.take_task(task.id)
        assert not task.advice, task.advice

    async def finish(self, agent, task):
        """Returns the task's commit. Work that it builds on may have been redone, and conflict."""
        while True:
            try:
                return (await agent.finish_task(task.id)).task.commit
            except InputError as error:
                if not (found := _REDONE_CONFLICTS.search(str(error))):
                    raise
                self.keep_both_sides(agent, found[1].split(", "))

    def keep_both_sides(self, agent, paths):
        self.counts["conflicts_mended"] += 1
        for path in paths:
            lines = _MARKERS.sub("", self.shop.read(path, by=agent)).splitlines(keepends=True)
            self.shop.write({path: "".join(dict.fromkeys(lines))}, by=agent)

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
            self.counts["lands"] += 1
            # A `land` may end before its kill, so the kills begin early enough to try again.
            due = min(self.kills, 2 * self.kills * len(self.added) / self.wanted)
            is_doomed = self.kills_begun < due
            self.kills_begun += is_doomed
            if is_doomed and self.kills_begun % 3 == 0:
                delay = f"{self.dice.uniform(0, 0.004):.4f}"
                command = self.start_land(PATH=self.deadly_path, KILL_AFTER=delay)
            else:
                command = self.start_land()
                if is_doomed:
                    await asyncio.sleep(self.dice.uniform(0, 1))
                    command.kill()
            out, errors = await asyncio.to_thread(command.communicate)
            if command.returncode == -signal.SIGKILL:
                self.counts["sigkills"] += 1
            else:
                self.kills_begun -= is_doomed
                self.read_results(out, errors)

    def start_land(self, **variables):
        options = self.shop.command(**variables)
        return self.shop.room.start("land", "--all", "-y", "--json", **options)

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
            elif "` failed: " in text or "alone fails" in text:
                self.counts["land_errors"] += 1
                print(text)

    def clear_the_way(self, paths):
        landing_checker.look_at_own_files(self.shop, self.notes)
        for path in paths:
            if self.notes.own_files.pop(path, None):
                self.shop.write({path: None})
                self.counts["files_in_the_way"] += 1
