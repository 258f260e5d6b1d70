"""Drives a real store beside the reference, one step at a time.

A park or a wake is taken as single looks instead of a waiting task, so that a run repeats exactly.
"""

import asyncio
import itertools
import os
from collections import Counter
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from morse_core import Mailbox
from morse_core.rules.notices import Notice, Stop
from morse_core.service.direct.session import Session
from morse_core.store.attention import parks, waking
from morse_core.store.mail import log
from morse_core.store.members import sessions
from morse_core.store.members.agents import find as find_agent
from morse_core.types.mail import HandoverKey
from tests.model.reference import Reference
from tests.support import Clock, service_of, session_of

NAMES = ["api", "web", "db"]
WOKEN = ["api", "db"]
agents, woken_agents = st.sampled_from(NAMES), st.sampled_from(WOKEN)
pairs = st.sampled_from(list(itertools.permutations(NAMES, 2)))


class RoomMachine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.runner = store, asyncio.Runner()
        self.clock, self.model, self.numbers = Clock(), Reference(), itertools.count()
        self.box, self.own_boxes, self.members = self.connect(), {}, {}
        self.woken_box, self.wakes = self.connect(MORSE_IDLE="wake"), {}
        for name in NAMES:
            self.start(name)
        self.parked, self.in_flight, self.muted_until = {}, {}, {}

    def do(self, coroutine):
        return self.runner.run(coroutine)

    def connect(self, **environ):
        return Mailbox("shop", path=self.store, environ=environ, clock=self.clock)

    def hooks(self, name):
        return service_of(self.woken_box if name in WOKEN else self.box).turns(name)

    def start(self, name):
        """On a connection of its own, as in a process of its own, so that it can die alone."""
        self.own_boxes[name] = self.connect()
        self.members[name] = self.do(self.own_boxes[name].join(name))
        self.do(self.hooks(name).set_idle(True))
        self.model.in_turn.discard(name)

    def teardown(self):
        for box in (self.box, self.woken_box, *self.own_boxes.values()):
            self.do(box.close())
        self.runner.close()

    def acting(self, name):
        """An agent that acts is up and out of its park, and its last result has arrived."""
        if name not in self.members:
            self.start(name)
        if name in self.parked:
            self.settle(name, arrived=False)
        self.settle(name, arrived=True)
        return self.members[name]

    def settle(self, name, *, arrived):
        async def report(handover):
            if name in self.parked:
                handover.finish("failure")
            handover.keep() if arrived else handover.give_back()
            await session_of(self.members[name]).open()

        if handover := self.in_flight.get(name):
            self.do(report(handover))
            self.forget(name, arrived=arrived)

    def forget(self, name, *, arrived):
        for pending in (self.parked, self.in_flight, self.model.awaiting):
            pending.pop(name, None)
        self.model.settle(name, arrived=arrived)

    def filed(self, sent, sender, body, *, is_ask=False, urgent=False, talk=False):
        thread, now, crossed = int(sent.thread_id[1:]), self.clock.steady, []
        for reader in sent.to:
            crossed += self.model.file(
                sent.id, thread, sender, reader, body, now, is_ask=is_ask, urgent=urgent, talk=talk
            )
        assert sent.crossed == tuple(sorted(crossed)[-3:]), "crossings are true"

    @precondition(lambda self: not self.model.stopped)
    @rule(name=agents)
    def stop(self, name):
        self.do(self.box.acting_as().stop(name))
        self.model.stopped.setdefault(name, False)

    @rule(name=agents)
    def resume(self, name):
        body = f"go on {next(self.numbers)}"
        resumed = self.do(service_of(self.box).act_as(None).operator.resume([name], body))
        assert bool(resumed.agents) == (self.model.stopped.pop(name, None) is not None)
        self.filed(resumed.sent, "operator", body, talk=bool(resumed.agents))

    @rule(name=agents)
    def cut_in(self, name):
        body = f"hurry {next(self.numbers)}"
        sent = self.do(self.box.acting_as().send(name, body, now=True))
        self.filed(sent, "operator", body, urgent=True)

    @rule(name=agents)
    def call_tool(self, name):
        self.acting(name)
        service = service_of(self.box)
        has_marker = service.marker("shop", name).exists()
        found = self.do(self.hooks(name).before_tool())
        assert has_marker or name not in self.wakes, "no hook is skipped"
        self.settle_wake(name, arrived=True)
        assert isinstance(found, Stop) == (name in self.model.stopped), "a stop refuses every call"
        assert has_marker or found is None, "no hook is skipped"
        urgent = [copy.id for copy in self.model.of(name) if copy.is_urgent and not copy.told]
        if found is None:
            assert not urgent or self.model.notices_lately(name, self.clock.steady) == 6
        elif not isinstance(found, Stop):
            assert found.announced == urgent, "no peer cuts in"
            self.told(name, found)

    @rule(pair=pairs, same_words=st.booleans(), everyone=st.booleans())
    def send(self, pair, same_words=False, everyone=False):
        sender, reader = pair
        body = "again" if same_words else f"note {next(self.numbers)}"
        sent = self.do(self.acting(sender).send("*" if everyone else reader, body))
        assert set(sent.to) == (set(NAMES) - {sender} if everyone else {reader})
        self.filed(sent, sender, body)

    @rule(pair=pairs)
    def ask(self, pair):
        asker, asked = pair
        body = f"question {next(self.numbers)}"
        sent = self.do(self.acting(asker).post_question(asked, body))
        self.filed(sent, asker, body, is_ask=True)
        self.park(asker, sent.id)

    @precondition(lambda self: self.model.copies)
    @rule(back=st.integers(1, 5))
    def reply(self, back):
        copy, body = self.model.copies[-back:][0], f"reply {next(self.numbers)}"
        if copy.reader == "operator":
            return
        sent = self.do(self.acting(copy.reader).reply(f"t{copy.thread}", body, to=copy.sender))
        self.filed(sent, copy.reader, body)

    @rule(name=agents)
    def park(self, name, thread=None):
        member = self.acting(name)
        handover = self.in_flight[name] = member.handover()
        handover.start()
        hand = HandoverKey(session_of(member).key.session_id, handover.number, None)
        self.parked[name], self.model.awaiting[name] = parks.Park(hand, thread), thread
        self.look(name)

    @rule(name=agents, expired=st.booleans())
    def look(self, name, expired=False):
        if name not in self.parked:
            return
        park, unread = self.parked[name], self.model.of(name)
        free = any(self.is_free(copy, park.thread) for copy in unread)
        session = session_of(self.members[name])
        found = self.do(session.transact(lambda tx, me: parks.look(tx, me, park, expired=expired)))
        if name in self.model.stopped:
            self.look_while_stopped(name, found, expired)
            return
        if isinstance(found, parks.Held):
            self.parked[name] = found.park
            # A look that weighed only new mail is followed by a poll, which weighs it all.
            again = self.do(
                session.transact(lambda tx, me: parks.look(tx, me, found.park, expired=False))
            )
            if isinstance(again, parks.Held):
                assert not free, "conversation is never held"
                assert not self.must_be_told(name), "no hold is lengthened"
                return
            found = again
        if not (free or expired):
            self.model.notice(name, self.clock.steady)
        self.model.hand_over(
            name,
            found.inbox,
            getattr(found, "reply", None),
            leaves_shown=name in WOKEN and bool(park.thread),
        )
        self.in_flight[name].finish("mail")
        del self.parked[name], self.model.awaiting[name]

    def look_while_stopped(self, name, found, expired):
        is_held = isinstance(found, parks.Held)
        assert is_held == (self.model.stopped[name] and not expired), "one park tells of a stop"
        self.model.stopped[name] = True
        if is_held:
            self.parked[name] = found.park
            return
        assert (found.inbox, getattr(found, "reply", None)) == ((), None), "no mail in a stop"
        self.in_flight[name].finish("no mail")
        self.forget(name, arrived=True)

    def is_free(self, copy, thread):
        rides_along = thread and copy.inlined and copy.thread != thread
        return (copy.is_conversation or copy.told or copy.handed) and not rides_along

    def must_be_told(self, name):
        now = self.clock.steady
        may = self.model.notices_lately(name, now) < 6 and name not in self.model.stopped
        return may and any(
            not copy.told
            and (copy.body != "again" or now - copy.at >= 60)
            and self.muted_until.get((name, copy.sender), 0) <= now
            for copy in self.model.of(name)
        )

    @rule(name=agents)
    def inbox(self, name):
        member = self.acting(name)
        handover = self.in_flight[name] = member.handover()
        self.model.hand_over(name, self.do(member.inbox(handover=handover)))

    @rule(name=agents)
    def cancel(self, name):
        self.settle(name, arrived=False)

    @rule(name=agents, ends=st.booleans())
    def seam(self, name, ends=False):
        self.acting(name)
        notice = self.do(self.hooks(name).end() if ends else self.hooks(name).start())
        self.settle_wake(name, arrived=True)
        self.model.in_turn.add(name)
        if notice is None:
            self.model.in_turn -= {name} if ends else set()
            assert not self.must_be_told(name), "no hold is lengthened"
            return
        self.told(name, notice)

    def told(self, name, notice):
        assert name not in self.model.stopped, "no notice during a stop"
        self.model.notice(name, self.clock.steady)
        for copy in self.model.of(name):
            if copy.id in notice.announced:
                assert not copy.told, "announced once"
                copy.told, copy.inlined = True, bool(notice.quoted)

    @rule(name=woken_agents)
    def wake(self, name):
        async def look_once():
            def look(tx, room_id):
                me = find_agent(tx, room_id, name)
                sessions.enter(tx, key, me, sweeping=False)
                return waking.wake(tx, me, HandoverKey(key.session_id, 0, None), quote=True)

            waker = Session(session_of(self.members[name]).requester, "waker", name)
            key, room_id = waker.key, await waker.connection.in_room(lambda tx, room_id: room_id)
            found = await waker.run(lambda tx: look(tx, room_id))
            await waker.close()
            return found

        if name not in self.members:
            return
        notice, due = self.do(look_once()), [c for c in self.model.of(name) if not c.told]
        is_conversation = any(copy.is_conversation for copy in due)
        if name in {*self.model.in_turn, *self.parked, *self.model.stopped}:
            assert not isinstance(notice, Notice), "only an idle agent is woken"
        elif not isinstance(notice, Notice):
            assert not is_conversation, "conversation is never held"
            assert not self.must_be_told(name), "no hold is lengthened"
        else:
            if not is_conversation:
                self.model.notice(name, self.clock.steady)
            self.model.wake(name, notice.quoted, notice.announced)
            self.wakes[name] = notice, self.clock.wall

    @rule(pair=pairs, ask=st.booleans())
    def write_to_sleeper(self, pair, ask):
        if pair[1] in WOKEN:
            self.seam(pair[1], ends=True)
            self.ask(pair) if ask else self.send(pair)
            self.wake(pair[1])

    @precondition(lambda self: self.wakes)
    @rule(is_retracted=st.booleans())
    def lose_wake(self, is_retracted):
        name = min(self.wakes)
        hooks, (notice, _) = self.hooks(name), self.wakes[name]
        self.do(hooks.retract(notice) if is_retracted else hooks.set_idle(True))
        self.settle_wake(name, arrived=False)

    def settle_wake(self, name, *, arrived):
        if self.wakes.pop(name, None):
            self.model.settle(name, arrived=arrived, state="in a wake")
            self.model.in_turn -= set() if arrived else {name}

    def give_up_on_old_wakes(self):
        self.do(service_of(self.box).connection.sweep())
        for name in [n for n, (_, at) in self.wakes.items() if abs(self.clock.wall - at) >= 300]:
            self.settle_wake(name, arrived=False)

    @rule()
    def each_state_is_true(self):
        overview = self.do(service_of(self.box).queries.overview(probe=False))
        stuck = {name for stall in overview.stalls for name in stall.agents}
        shown = {agent.name: agent.activity for agent in overview.agents if not agent.is_operator}
        assert shown == {
            name: self.model.activity(name, is_up=name in self.members, is_stuck=name in stuck)
            for name in NAMES
        }, "states are true"

    @rule(pair=pairs, size=st.integers(3, 8), parked=st.booleans())
    def storm(self, pair, size, parked):
        for _ in range(size):
            self.send(pair)
            self.park(pair[1]) if parked else self.seam(pair[1])

    @rule(pair=pairs, minutes=st.sampled_from([0, 1, 5]))
    def mute(self, pair, minutes):
        self.do(self.acting(pair[0]).mute(sender=pair[1], minutes=minutes))
        self.muted_until[pair] = self.clock.steady + minutes * 60

    @rule(name=agents, restart=st.booleans())
    def crash(self, name, restart):
        async def die(session):
            """As SIGKILL leaves things: its rows, and a FIFO that nobody reads or no lease."""
            connection, bell = session.connection, session.connection.bell.name
            session.shut()
            await connection.close()
            if isinstance(self.store, Path):
                os.mkfifo(connection.database.bells / bell)

        if member := self.members.pop(name, None):
            self.do(die(session_of(member)))
            self.forget(name, arrived=False)
            self.settle_wake(name, arrived=False)
            self.acting(name) if restart else self.do(service_of(self.box).connection.sweep())

    @rule(seconds=st.sampled_from([1, 29, 59, 60, 400]))
    def time_passes(self, seconds):
        self.clock.advance(seconds)
        self.give_up_on_old_wakes()

    @rule(seconds=st.sampled_from([-86400, -61, 61, 86400]))
    def date_is_set(self, seconds):
        self.clock.wall += seconds
        self.give_up_on_old_wakes()

    @invariant()
    def receipts_and_books_are_true(self):
        copies = self.model.copies
        found = self.do(
            service_of(self.box).connection.in_room(
                lambda tx, _: log.receipts(tx, {c.id for c in copies})
            )
        )
        receipts = {(one.id, one.to): one for one in found}
        assert len(receipts) == len(copies), "nothing lost"
        for copy in copies:
            receipt = receipts[copy.id, copy.reader]
            assert receipt.state == copy.receipt, "receipts are true"
            assert copy.verdict in ("pending", receipt.verdict), "one verdict"
            assert (receipt.verdict == "stopped") == copy.while_stopped, "one verdict"
            copy.verdict = receipt.verdict
        books = self.do(self.box.counters())
        plain = {k: getattr(books, k) for k in ("conversation", "noticed", "pulled", "pending")}
        assert Counter(plain | books.suppressed) == Counter(c.verdict for c in copies), "books"
        assert (books.deliveries, books.notices) == (len(copies), len(self.model.notices)), "books"

    @rule()
    def audit(self):
        assert self.do(service_of(self.box).maintenance.audit()) == [], "books"
