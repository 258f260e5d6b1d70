import asyncio
import sqlite3
import string
from contextlib import closing

import pytest

from morse_core import Mailbox
from morse_core.errors import InputError
from morse_core.types.agents import Agent
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.composer.drafts import MuteCommand, SendCommand
from tests.support import bodies

pytestmark = pytest.mark.anyio

AGENTS = [
    Agent(name="api", presence="busy", status="idle", skills=("sql", "two words")),
    Agent(name="t9", presence="busy", status="idle"),
]


async def test_a_typed_message_wakes_its_reader_and_shows_its_receipt(watch, box, web):
    async with watch((80, 24)) as person:
        await person.press("c", "@", "w", "tab", *"quit?", "enter")
        assert bodies(await web.wait(timeout=30)) == ["quit?"]
        await person.sees("to web ✓ read", "SendStatus")
        assert (await box.counters()).conversation == 1
        assert person.widget("ComposerInput").text == ""


@pytest.mark.parametrize(
    ("opener", "field"), [("c", "ComposerInput"), ("/", "SearchBox"), ("ctrl+p", "QueryInput")]
)
async def test_every_printable_key_is_text_in_a_field(watch, opener, field):
    keys = string.ascii_lowercase + string.punctuation + " 0Qé"
    async with watch((80, 24)) as person:
        await person.press(opener)
        await person.type(keys)
        typed = person.widget(field)
        assert (typed.text if field == "ComposerInput" else typed.value) == keys


async def test_a_burst_of_keys_is_taken_in_order_and_ends_at_enter(watch, api):
    async with watch() as person:
        await person.write("@api ")
        await person.burst(*"teh", "backspace", "backspace", *"e", "left", "h", "enter", *"xx")
        assert bodies(await api.wait(timeout=30)) == ["the"]
        await person.sees("to api", "SendStatus")
        await person.until(lambda: person.app.focused is person.widget("LogPane"))
        await person.burst("slash", *"thx", "backspace", "e")
        await person.sees("“the”", "FilterBanner")


async def test_tab_stays_in_a_draft_and_quitting_with_one_takes_a_second_press(watch, api):
    async with watch() as person:
        await person.write("@nobody")
        await person.press("tab", " ", "q", "tab", "escape", "q")
        await person.sees("Your draft is not sent", "Toast")
        assert person.widget("ComposerInput").text == "@nobody q"
        await person.press("q")
    assert person.app.return_code == 0


async def test_no_toast_covers_a_draft_that_is_being_written(watch, api):
    async with watch() as person:
        alerts = []
        person.app.bell = lambda: alerts.append("bell")
        person.app.notify = lambda *text, **options: alerts.append("toast")
        await person.write("@api Thinking")
        await api.send("operator", "News")
        await person.until(lambda: alerts)
        await person.sees("News", "NeedsYou")
        assert alerts == ["bell"]


async def test_keys_pressed_while_a_send_waits_for_the_store_do_no_harm(watch, room, api):
    async with watch() as person:
        with closing(sqlite3.connect(room.store, isolation_level=None)) as locker:
            await person.write("@api Held up")
            locker.execute("BEGIN IMMEDIATE")
            await person.burst("enter", "ctrl+z", "a")
            assert person.app.focused is person.widget("ComposerInput")
            await person.press("escape", "slash")
        assert bodies(await api.wait(timeout=30)) == ["Held up"]
        await person.sees("to api", "SendStatus")
        await person.settle()
        assert person.app.focused is person.widget("SearchBox")


async def test_a_send_that_fails_after_the_person_has_left_the_composer_says_so(watch):
    async with watch() as person:
        member, has_left = person.app.main_screen.feed.member, asyncio.Event()

        async def slow_send(*arguments, send=member.send, **options):
            await has_left.wait()
            return await send(*arguments, **options)

        member.send = slow_send
        await person.write("@nobody Important")
        await person.burst("enter", "escape")
        await person.until(lambda: person.app.focused is person.widget("LogPane"))
        has_left.set()
        await person.sees("Not sent", "Toast")


async def test_text_with_no_recipient_is_not_sent_and_the_draft_survives(watch, box, api, web):
    async with watch() as person:
        await person.send("hello everyone")
        await person.sees("no recipient", "ComposerFooter")
        await person.press("home", *"@apu ", "enter")
        await person.sees("Did you mean 'api'?", "ComposerFooter")
        assert person.widget("ComposerInput").text == "@apu hello everyone"
        assert (await box.counters()).deliveries == 0


async def test_pastes_and_new_lines_make_one_message(watch, api):
    async with watch() as person:
        await person.write("@all one\r\ntwo\rthree")
        await person.press("ctrl+j", "4", "enter", "enter")
        (message,) = await api.wait(timeout=30)
        assert (message.kind, message.body) == ("broadcast", "one\ntwo\nthree\n4")
        assert await api.inbox() == []


async def test_the_person_asks_by_skill(watch, box):
    db = await box.join("db", skills="sql")
    async with watch() as person:
        await person.send("/ask skill:sql Is it indexed?")
        (message,) = await db.wait(timeout=30)
        assert (message.kind, message.sender) == ("ask", "operator")


async def test_r_answers_the_chosen_message_and_keeps_the_words_already_written(watch, api, web):
    asked = await api.post_question("operator", "May I?")
    await web.send("api", "Later news")
    async with watch() as person:
        await person.sees("Later news")
        await person.write("@web Yes.")
        await person.press("escape", "up", "up", "r", "enter")
        assert (await api.wait_for_reply(asked.thread_id, timeout=30)).reply.body == "Yes."


async def test_a_draft_follows_the_person_to_another_room(watch, room, clock, api):
    async with Mailbox("yard", environ=room.env, clock=clock) as yard, watch() as person:
        crane = await yard.join("crane")
        await crane.send("operator", "Over here")
        await person.sees("1 unread in other rooms", "RoomHeader")
        await person.write("@crane Coming")
        await person.press("escape", "g")
        assert "1 unread" in await person.sees("yard", "PickerList")
        await person.press("down", "enter")
        await person.sees("Over here")
        assert "api joined" not in person.text()
        await person.press("c", "enter")
        assert bodies(await crane.wait(timeout=30)) == ["Coming"]


async def test_the_person_mutes_and_unmutes_for_an_agent(watch, box, api, web):
    await web.send("api", "Noise")
    async with watch() as person:
        await person.sees("Noise")
        await person.press("m", "enter")
        await person.sees("muted web for api", "SendStatus")
        await web.send("api", "More noise")
        await person.press("a", "enter")
        await person.sees("mutes      web (30 min)", "FilterBanner")
        await person.send("/unmute web for api")
        await person.loses("mutes", "FilterBanner")
        await web.send("api", "Heard")
        assert (await box.counters()).suppressed["muted"] == 1


@pytest.mark.parametrize(
    ("draft", "meaning"),
    [
        ("@a @b, hi @c", SendCommand(["a", "b"], "hi @c")),
        ("@a\n    indented", SendCommand(["a"], "    indented")),
        ("/ask @a why?", SendCommand(["a"], "why?", ask=True)),
        ("/ask a @b why @c?", SendCommand(["a", "b"], "why @c?", ask=True)),
        ("/reply t3 @a @b yes", SendCommand(["a", "b"], "yes", thread_id="t3")),
        ("/reply t3 yes", SendCommand([], "yes", thread_id="t3")),
        ("/mute t3 for a 5", MuteCommand(None, "t3", "a", 5)),
        ("/mute t9", MuteCommand("t9", None, None, 30)),
        ("/unmute ci for a", MuteCommand("ci", None, "a", 0)),
    ],
)
def test_what_a_draft_means(draft, meaning):
    assert drafts.parse(draft, AGENTS) == meaning


@pytest.mark.parametrize(
    ("draft", "remedy"),
    [("", "@name"), ("@ hi", "@name"), ("/ask", "/ask NAME"), ("/usr/bin is full", "no command")],
)
def test_a_draft_that_means_nothing_says_what_to_write(draft, remedy):
    with pytest.raises(InputError, match=remedy):
        drafts.parse(draft, AGENTS)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("@a", ["api", "all"]),
        ("@sq", ["skill:sql"]),
        ("@t9,ap", ["api"]),
        ("/ask skill:", ["skill:sql"]),
        ("/reply t3 @t9 @ap", ["api"]),
        ("/ask t9 ap", []),
        ("/m", ["/mute"]),
        ("/mute ci for ", ["api", "t9"]),
        ("@api write to @a", []),
    ],
)
def test_completion(typed, words):
    assert drafts.complete(typed, AGENTS).words == words
