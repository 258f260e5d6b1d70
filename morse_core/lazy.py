"""Libraries that are slow to import, each imported when it is first used: `lazy.psutil.Process`.

A harness waits for `morse hook` at every turn, and imports are most of that time. So a module
that a hook loads reaches these libraries through here. Any other module imports them as usual.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import ctypes as ctypes
    import difflib as difflib
    import fcntl as fcntl  # not slow, but Windows has none
    import hashlib as hashlib
    import plistlib as plistlib
    import secrets as secrets
    import shutil as shutil
    import tempfile as tempfile
    import tomllib as tomllib

    import filelock as filelock
    import json5 as json5
    import psutil as psutil
    import tomlkit as tomlkit
    import toon_format as toon_format
    import websockets as websockets
    import yaml as yaml
    from confusable_homoglyphs import confusables as confusables
else:
    _SUBMODULES = {"confusables": "confusable_homoglyphs.confusables"}

    def __getattr__(name: str) -> ModuleType:
        if name.startswith("_"):  # Python and its tools probe a module for such names
            raise AttributeError(name)
        return importlib.import_module(_SUBMODULES.get(name, name))
