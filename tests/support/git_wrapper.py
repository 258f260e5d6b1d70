"""A `git` that stands in front of the real one, to watch it or to make it fail."""

import os
import shlex
import shutil


def wrap_git(folder, path, lines):
    """Returns `path` with a `git` in front that runs some lines of shell, and then the real git.

    The script goes in `folder`'s `bin`. In its lines, `$real_git` is the real one.
    """
    script = folder / "bin/git"
    script.parent.mkdir(exist_ok=True)
    real = shlex.quote(shutil.which("git", path=path))
    script.write_text(f'#!/bin/sh\nreal_git={real}\n{lines}\nexec "$real_git" "$@"\n')
    script.chmod(0o755)
    return f"{script.parent}{os.pathsep}{path}"
