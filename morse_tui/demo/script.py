"""What the scripted agents do: they build a checkout page, and run into stalls on the way."""

import asyncio
from contextlib import suppress

from morse_core.errors import MorseError
from morse_core.names import DEFAULT_OPERATOR
from morse_core.rules import attention, stalls
from morse_tui.demo import code
from morse_tui.demo.clients import Result
from morse_tui.demo.room import PROFILES, DemoRoom

STORM = 100
_FAILURES = (
    *("pays_by_card", "pays_by_transfer", "declines_a_card", "applies_a_coupon", "adds_tax"),
    *("splits_shipping", "sends_a_receipt", "empties_the_cart", "survives_a_reload"),
    *("double_click", "refunds_an_order"),
)
_OPERATOR_TIMEOUT_SECONDS = 60
_QUIBBLES = (
    ("Will you round the tax?", "No, the form should."),
    ("So will the form round it?", "No, the server should."),
)
_LOOPING = ("web", "api")
_Plan = tuple[tuple[str, str, str, list[str], list[str]], ...]
_PLAN: _Plan = (
    # Each row: a key for the script, the title, the addressee, the keys that it waits on, paths.
    ("contract", "Draft the orders contract", "api", [], ["docs/orders.yaml"]),
    ("web", "Build the payment form", "web", [], ["web/checkout/"]),
    ("api", "Add POST /orders", "api", ["contract"], ["orders/"]),
    ("qa", "Write the checkout suite", "qa", [], ["tests/"]),
    ("wrap", "Offer gift wrap", "web", ["web"], []),
    ("ci", "Pass on staging", "ci", ["web", "api", "qa"], []),
)
# These are added last, since a task that has long been open needs the person.
_RELEASE_PLAN: _Plan = (
    ("notes", "Write the release notes", "lead", [], []),
    ("ship", "Prepare the release", "lead", ["ci", "notes"], []),
)
_SCHEMA = """\
Give the order a unique key.
The client makes it once, and always sends it.
The insert then decides, however often it runs:

```sql
ALTER TABLE orders ADD COLUMN request_key uuid NOT NULL UNIQUE;

INSERT INTO orders (request_key, cart_id, total_cents)
VALUES ($1, $2, $3)
ON CONFLICT (request_key) DO NOTHING
RETURNING id;
```

- No row back means a retry: return the first order, and **charge nothing**.
- It goes out as migration `0042`."""


class Script:
    """Plays the demo's story in steps, which can also be run one by one. `pace` scales pauses."""

    def __init__(self, demo: DemoRoom, pace: float = 1.0) -> None:
        self._demo, self._pace = demo, pace
        self.lead, self.web, self.api, self.db, self.qa, self.ci = map(
            demo.agents.__getitem__, PROFILES
        )
        self._waits: list[asyncio.Task[Result]] = []
        self._tasks: dict[str, int] = {}
        self._question: asyncio.Task[None] | None = None

    async def play(self) -> None:
        await self.route_by_skill()
        await self.cross_asks()
        await self.cross_mail()
        await self.storm()
        await self.ask_the_person()
        await self.kill_an_agent()
        await self._pause(12)
        await self.recover()
        await self.collide()
        await self.loop()
        await self._pause(8)
        await self.stop_the_loop()
        await self._pause(6)
        await self.resume()
        await self.finish_the_api()
        await self.send_back_and_land()
        await self.finish()

    async def write_history(self) -> None:
        """Writes twenty minutes of backdated messages, so that the log does not open empty."""
        lead, web, api, qa, ci = self.lead, self.web, self.api, self.qa, self.ci
        self._demo.clock_offset = 20 * 60
        for agent in (lead, web, api, qa, ci):
            await agent.join()
            await self._demo.edit(agent.name)  # or the roster shows the person's own worktree
            await agent.stop_parking()
        await self._plan()
        await ci.status("idle", "waiting for a push")
        await lead.rest("The plan is on the board. I will hear as each task is done.")
        await lead.status("idle", "keeping the plan")
        for minutes, sender, to, body in (
            (18, lead, "all", "We ship checkout today. Say what blocks you."),
            (14, web, "qa", "The form is up at `/checkout`, with test ids."),
            (11, api, "web,qa", "Draft contract is in `docs/orders.yaml`."),
            (7, qa, "api", "A double click on Pay makes two orders."),
            (6, ci, "lead", "main is green: 212 passed."),
            (3, lead, "api", "Fix that first: it blocks the release."),
        ):
            self._demo.clock_offset = minutes * 60
            await sender.send(to, body)
            if minutes == 11:
                await api.move_task("done", self._tasks["contract"], note="It has three routes.")
                await api.move_task("take", self._tasks["api"])
            self._demo.clock_offset -= 20
            for agent in (lead, web, api, qa, ci):
                await agent.call("inbox")
            if starter := {18: web, 11: api, 7: qa}.get(minutes):
                await starter.work()
        self._demo.clock_offset = 0
        await self._add_tasks(_RELEASE_PLAN)
        for agent in (lead, web, api, qa, ci):
            agent.start_parking()

    async def route_by_skill(self) -> None:
        await self.db.join()
        await self._pause(1)
        question = "How do I make a retried order insert only once?"
        asking = self._demo.spawn(self.api.ask("skill:sql", question))
        received = await self.db.receive("api", "ask")
        await self._pause(2.5)
        await self.db.reply(received, _SCHEMA)
        await asking
        title = "Run migration 0042"
        self._tasks["db"] = await self.api.add_task(title, to="skill:sql", paths=["migrations/"])
        await self._pause(1)
        await self.db.move_task("take", self._tasks["db"])
        await self.db.work()
        await self._demo.edit("db", "migrations/0042.sql")

    async def cross_asks(self) -> None:
        """Has web and api ask each other at once. Each question interrupts the other's wait."""
        web, api = self.web, self.api
        await self._pause(2)
        await asyncio.gather(web.stop_parking(), api.stop_parking())
        asks = [
            self._demo.spawn(web.ask("api", "Is `total` in cents or in euros?")),
            self._demo.spawn(api.ask("web", "Can the form send a `request_key`?")),
        ]
        from_web, from_api = await api.receive("web", "ask"), await web.receive("api", "ask")
        await self._pause(2)
        await api.reply(from_web, "Cents, always an integer.")
        await self._pause(1)
        await web.reply(from_api, "Yes: one UUID for each visit to the page.")
        await asyncio.gather(*asks)
        web.start_parking()
        api.start_parking()

    async def cross_mail(self) -> None:
        """Has web report the old plan done while lead's change of plan is still unread."""
        lead, web = self.lead, self.web
        await self._pause(2)
        await web.stop_parking()
        await lead.send("web", "Change of plan: Pay goes below the total.")
        await self._pause(2)
        thread = await web.send("lead", "Done: Pay is above the total.")
        await self._pause(2)
        web.start_parking()
        await web.receive("lead", "message")
        await web.send("lead", "Our mail crossed. I am moving it.", thread_id=thread)

    async def storm(self) -> None:
        """Has ci send qa a hundred messages, of which only six raise a notice."""
        await self._pause(2)
        await self.qa.rest()  # parked, it hears of each message that raises a notice
        await self.ci.stop_parking()
        await self.ci.status("working", "running the suite on staging")
        thread = await self.ci.send("qa", "Staging run 88 has started.")
        await self.qa.receive("ci", "message")
        for number in range(1, STORM):
            if number <= len(_FAILURES):
                body = f"Failed: `{_FAILURES[number - 1]}`"
            else:
                body = "Staging is not ready."
            await self.ci.send("qa", body, thread_id=thread)
            if number < attention.CEILING:
                await self.qa.receive("ci", "reply")
            await self._pause(0.3 if number <= len(_FAILURES) else 0.04)

    async def ask_the_person(self) -> None:
        await self._pause(4)
        self._question = self._demo.spawn(self._ask_about_guests())

    async def kill_an_agent(self) -> None:
        await self._pause(4)
        await self.db.kill()
        await self._pause(2.5)
        self._waits.append(self._demo.spawn(self.api.ask("db", "Has 0042 run on staging?")))
        await self._pause(2)
        self._waits.append(self._demo.spawn(self.web.ask("api", "Can I try a real order yet?")))

    async def recover(self) -> None:
        """Brings db back, to find its name, its profile and the unanswered question kept."""
        self.ci.start_parking()
        await self.db.join()
        question = await self.db.receive("api", "ask")
        await self._pause(2)
        await self.db.reply(question, "It has now. I was killed halfway, so I ran it again.")
        question = await self.api.receive("web", "ask")
        await self._pause(2)
        await self.api.reply(question, "Yes, staging takes orders.")
        await asyncio.gather(*self._waits)
        await self.db.move_task("done", self._tasks["db"], note="0042 is applied.")
        await self.db.rest("Migration 0042 is applied on staging.")

    async def collide(self) -> None:
        """Has web edit a file that api's task holds. The edit is refused once, and web retries."""
        await self._pause(2)
        if await self._demo.edit("web", "orders/tax.py"):
            await self.web.send("api", "I hear `orders/tax.py` is yours. It is only one line.")
            await self._pause(2)
            await self._demo.edit("web", "orders/tax.py")

    async def loop(self) -> None:
        """Has web and api hand one job back and forth, until that counts as a stall."""
        await self._pause(2)
        for number in range(stalls.LOOP_ASKS):
            asker, asked = (self.api, self.web) if number % 2 else (self.web, self.api)
            question, answer = _QUIBBLES[number % 2]
            asking = self._demo.spawn(asker.ask(asked.name, question))
            await asked.reply(await asked.receive(asker.name, "ask"), answer)
            await asking
            await self._pause(0.25)

    async def stop_the_loop(self) -> None:
        """Stops both agents as a script would, so the note is not marked as typed by a person."""
        async with self._demo.connect() as room:
            await room.act_as(None).operator.stop(_LOOPING, "You are going in circles.")

    async def resume(self) -> None:
        async with self._demo.connect() as room:
            operator = room.act_as(None).operator
            await operator.resume(_LOOPING, "The server rounds the tax. Carry on.")
            for stall in (await room.queries.overview(probe=False)).stalls:
                if stall.kind in ("loop", "collision"):
                    await operator.dismiss(stall.id)

    async def finish_the_api(self) -> None:
        await self._pause(2)
        await self._demo.edit("api", "orders/routes.py", "orders/store.py")
        note = "A retry returns the first order, and charges nothing."
        await self.api.move_task("done", self._tasks["api"], note=note)
        await self.api.rest("POST /orders is ready for review.")

    async def send_back_and_land(self) -> None:
        """Has the lead send api's task back. Once it is mended, the back end's tasks land."""
        api, ids = self.api, self._tasks
        await self._pause(6)
        api.mends[ids["api"]] = code.MENDED_ROUTES
        api.has_mended.clear()
        note = "orders/routes.py:19\nWith no `request_key` this is a 500. Answer 400."
        with suppress(MorseError):  # the person may have sent it back first
            await self.lead.call("task", action="reopen", id=ids["api"], note=note)
            await api.has_mended.wait()
        await self._pause(6)
        await self._demo.land(ids["contract"], ids["db"], ids["api"])

    async def finish(self) -> None:
        """Finishes the other tasks. The work of web and qa is left for the person to review."""
        await self._pause(2)
        asking = self._demo.spawn(self.web.ask("qa", "Does the double click test pass?"))
        question = await self.qa.receive("web", "ask")
        await self._pause(2)
        await self.qa.reply(question, "It does: one order, one charge.")
        await asking
        for agent, task, note in (
            (self.web, "web", "Pay is below the total."),
            (self.qa, "qa", "It has 31 tests."),
            (self.ci, "ci", "Run 89 is green."),
            (self.lead, "notes", "They are in the changelog."),
            (self.lead, "ship", "It goes out once the form and the suite have landed."),
        ):
            await self._pause(1)
            await agent.move_task("take", self._tasks[task])
            await self._pause(1)
            await agent.move_task("done", self._tasks[task], note=note)
        for agent, note in (
            (self.db, "migration 0042 is applied"),
            (self.ci, "run 89 is green"),
            (self.api, "orders are idempotent"),
            (self.web, "the form is ready"),
            (self.qa, "31 checkout tests pass"),
        ):
            await self._pause(1)
            await agent.rest(f"I have finished: {note}.")
            await agent.status("done", note)
        if self._question:
            await self._question
        await self.lead.send("all", "Checkout is ready for review.")
        await self.lead.status("done", "checkout is ready")

    async def _plan(self) -> None:
        """Adds the tasks of `_PLAN`, cancels one, and has three agents start on theirs."""
        lead, ids = self.lead, self._tasks
        await self._add_tasks(_PLAN)
        await lead.move_task("cancel", ids["wrap"], note="Not in this release.")
        for agent, key, files in (
            (self.api, "contract", ["docs/orders.yaml"]),
            (self.web, "web", ["web/checkout/form.ts", "package.json"]),
            (self.qa, "qa", ["tests/checkout.spec.ts", "package.json"]),
        ):
            await agent.move_task("take", ids[key])
            await self._demo.edit(agent.name, *files)

    async def _add_tasks(self, plan: _Plan) -> None:
        for key, title, to, after, paths in plan:
            waits = [self._tasks[one] for one in after]
            self._tasks[key] = await self.lead.add_task(title, to=to, after=waits, paths=paths)

    async def _ask_about_guests(self) -> None:
        question = "May guests check out too?"
        timeout = _OPERATOR_TIMEOUT_SECONDS
        result = await self.lead.ask(DEFAULT_OPERATOR, question, timeout)
        if result["outcome"] == "replied":
            body = "Thank you. That goes in the plan."
            await self.lead.send(DEFAULT_OPERATOR, body, thread_id=result["thread_id"])
        else:
            await self.lead.send("web", "No word on guests, so keep that behind a flag.")

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self._pace)
