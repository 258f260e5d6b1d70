"""The bytes that a model reads, in the default format."""

import json

import toon_format

from benchmarks.timing import ANSWER, QUESTION, Figures
from tests.support import PATIENCE, Room


def sizes(room: Room) -> Figures:
    """The envelope is all but the bodies of two joins, five asks, five answers and a broadcast."""
    asker, expert = (room.spawn(name, MORSE_FORMAT=None).greet() for name in ("asker", "expert"))
    texts = [agent.start("register").text() for agent in (asker, expert)]
    said = ["The export format is settled."]
    for number in range(5):
        said += [QUESTION.format(number), ANSWER.format(number)]
        asking = asker.start("ask", to="expert", body=said[-2])
        heard = expert.start("wait").text()
        thread = toon_format.decode(heard)["messages"][0]["thread_id"]
        texts += [
            heard,
            expert.start("reply", thread_id=thread, body=said[-1]).text(),
            asking.text(),
        ]
    texts += [expert.start("send", to="*", body=said[0]).text(), asker.start("wait").text()]
    empty = [asker.start("wait", timeout_seconds=0).text() for _ in range(2)]
    tools = asker.request("tools/list", {}).result(PATIENCE)["result"]["tools"]
    definitions = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in tools]
    return {
        "tool_definition_bytes": _size(json.dumps(definitions, separators=(",", ":"))),
        "prompt_bytes": _size(
            room.run("prompt", "asker").stdout, asker.greeting["result"]["instructions"]
        ),
        "envelope_bytes": _size(*texts) - _size(*said),
        "empty_wait_bytes": _size(empty[-1]),
    }


def _size(*texts: str) -> int:
    return len("".join(texts).encode())
