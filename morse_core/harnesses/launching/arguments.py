"""The arguments that a person passes through to a harness, read just enough to merge with them."""

from collections.abc import Collection, Iterable

from morse_core.errors import InputError


class Arguments:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)

    def has(self, *options: str) -> bool:
        return any(word.partition("=")[0] in options for word in self.words[: self._end()])

    def switch(self, option: str, default: object) -> object:
        """Returns a boolean option's value, from `--x`, `--x=false`, `--x false` or `--no-x`."""
        words, value = self.words[: self._end()], default
        for word, following in zip(words, [*words[1:], ""], strict=False):
            if word.partition("=")[0] == option:
                value = (word.partition("=")[2] or following) != "false"
            elif word == f"--no-{option.lstrip('-')}":
                value = False
        return value

    def take(self, *options: str) -> list[str]:
        """Removes every use of an option that has one value, and returns the values."""
        values, kept, end = [], [], self._end()
        words = iter(self.words[:end])
        for word in words:
            option, equals, attached = word.partition("=")
            if option in options:
                value = attached if equals else next(words, None)
                if value is None:
                    raise InputError(f"{option} needs a value.")
                values.append(value)
            elif word[:2] in options:
                values.append(word[2:])
            else:
                kept.append(word)
        self.words[:end] = kept
        return values

    def positions(self, valued: Collection[str], variadic: Collection[str] = ()) -> list[int]:
        """Returns the indexes of the words that belong to no option: a subcommand, or a prompt.

        Each option in `valued` takes one value, and each in `variadic` takes several.
        """
        found, option, end = [], "", self._end()
        for index, word in enumerate(self.words[:end]):
            if word.startswith("-") and word != "-":
                option = word
            elif option in valued:
                option = ""
            elif option not in variadic:
                found.append(index)
        return [*found, *range(end + 1, len(self.words))]

    def add_prompt(self, prompt: str) -> None:
        """Adds a first prompt after `--`, where no option with several values can swallow it."""
        self.words += [prompt] if "--" in self.words else ["--", prompt]

    def _end(self) -> int:
        return self.words.index("--") if "--" in self.words else len(self.words)
