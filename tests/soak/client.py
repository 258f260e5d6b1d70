"""One agent's harness: it talks at random, cancels calls, and restarts a server that died."""

import itertools
import random
import re
import sys
import time
from concurrent.futures import wait

from tests.soak.checker import Got, Told, leaders
from tests.soak.task_work import TaskWork
from tests.support import PATIENCE, ToolError

_OFFERED_AGAIN = re.compile(r"Task \d+ is open again")
_TASK_REFUSAL = re.compile(r"Task \d+ is ")


class Client:
    def __init__(self, spawn, name, peers, record, *, burst, seed):
        """`burst` is the most messages that it sends before it does something else."""
        self.spawn, self.name, self.peers, self.record = spawn, name, peers, record
        self.burst, self.dice, self.numbers = burst, random.Random(seed), itertools.count()
        self.owed, self.tasks = [], TaskWork(self)
        self.server = spawn(name)
        self.is_up = self.is_stopped = False
        self.close_next = None
        """Set to `input` or `output` to have that pipe closed at the next step."""

    def run(self, until):
        while not until():
            try:
                self.step()
            except ConnectionError:
                self.restart()

    def restart(self):
        self.is_up = False
        self.server.process.wait(PATIENCE)
        self.server.kill()
        self.server = self.spawn(self.name)

    def recover(self):
        if self.server.process.poll() is not None:
            self.restart()
        self.come_up()

    def drain(self):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            outcome, result = self.call("inbox")
            if outcome == "filed":
                if not result["messages"]:
                    return
                deadline = time.monotonic() + PATIENCE

    def come_up(self):
        if not self.is_up:
            self.server.greet()
            self.call("register")
            self.is_up = True

    def step(self):
        self.come_up()
        peer, roll = self.dice.choice(self.peers), self.dice.random()
        if self.close_next:
            self.close_a_pipe()
        elif self.is_stopped:
            self.call("wait", timeout_seconds=0.3)
        elif self.owed:
            asker, thread = self.owed.pop()
            self.say("reply", [asker], thread_id=thread)
        elif roll < 0.5:
            with self.record.senders:
                for _ in range(self.dice.randint(1, self.burst)):
                    peer = self.dice.choice(self.peers)
                    self.say("send", [peer], to=peer)
        elif roll < 0.52:
            self.say("send", self.peers, to="*")
        elif roll < 0.64:
            self.say("ask", [peer], to=peer, timeout_seconds=0.05)
        elif roll < 0.72:
            self.tasks.step()
        elif roll < 0.88:
            self.call("wait", timeout_seconds=0.05)
        else:
            self.call("inbox")

    def new_text(self):
        return f"{self.name} {next(self.numbers)}"

    def say(self, tool, readers, **arguments):
        body = f"{self.new_text()} " + "padding " * self.dice.choice([0, 5, 5, 60])
        outcome = "unknown"
        try:
            outcome, _ = self.call(tool, body=body, **arguments)
        finally:
            self.record.tell(Told(sys.intern(body), tuple(readers), outcome))

    def call(self, tool, **arguments):
        """The outcome as `Told` has it, or `not allowed` for a task's move, and the result."""
        self.record.unpaused.wait()
        stop = self.record.stops.get(self.name)
        pending = self.server.start(tool, **arguments)
        if self.record.is_stormy and tool != "task" and self.dice.random() < 0.03:
            # Before the result, across it or just after it. A harness discards it either way.
            wait([pending], self.dice.uniform(0, 0.05))
            self.server.cancel(pending)
            self.record.count("cancels")
            return "unknown", None
        parked = tool in ("wait", "ask")
        outcome, result = self.receive(pending, parked=parked)
        if result and stop and stop == self.record.stops.get(self.name):  # stopped throughout
            was_woken = parked and any(map(result.get, ("messages", "inbox", "reply")))
            self.record.count("calls_while_stopped")
            self.record.count("stops_ignored", was_woken or result.get("stopped") != stop)
        return outcome, result

    def receive(self, pending, *, parked):
        try:
            result = pending.value()
        except ToolError as error:
            if _TASK_REFUSAL.match(str(error)):
                return "not allowed", None
            return self.record.outcome_of(str(error)), None
        self.is_stopped = "stopped" in result
        reply, mail = result.get("reply"), result.get("messages", result.get("inbox", []))
        # A task is mailed when it opens, which may be long after it was filed.
        offers = {m["id"] for m in mail if m["kind"] == "task" or _OFFERED_AGAIN.match(m["body"])}
        ids = [one["id"] for one in mail if one["id"] not in offers]
        leading = set(ids[: leaders(ids, parked=parked, left_unread=result.get("unread"))])
        for one in [*filter(None, [reply]), *mail]:
            is_offer = one["id"] in offers
            self.record.got.append(
                Got(
                    self.name,
                    one["id"],
                    f"offer {one['id']}" if is_offer else sys.intern(one["body"]),
                    flagged=one.get("redelivered", False),
                    in_turn=one is not reply and not is_offer,
                    may_lead=one["id"] in leading,
                    is_offer=is_offer,
                    copies=one.get("repeats", 1),
                )
            )
            if one.get("kind") == "ask":
                self.owed.append((one["from"], one["thread_id"]))
        return "filed", result

    def close_a_pipe(self):
        which, self.close_next = self.close_next, None
        self.record.count("closed_pipes")
        if which == "output":
            self.server.stop_reading()
        pending = self.server.start("wait", timeout_seconds=0.05)
        if which == "input":
            time.sleep(self.dice.uniform(0, 0.05))
            self.server.hang_up()
            self.receive(pending, parked=True)
        raise ConnectionError
