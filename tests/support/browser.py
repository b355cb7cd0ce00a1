"""Opening a page in Chromium."""

import html
import re

from support.tools import call, require


def browse(path):
    """Return the text of the page's body, once its scripts have run."""
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking"
    options += " --disable-features=IsolateSandboxedIframes"  # so that the dump waits for frames
    profile = f"--user-data-dir={path.parent / 'profile'}"
    dump = "--window-size=1400,800 --virtual-time-budget=5000 --dump-dom"
    command = f"env -u LD_PRELOAD chromium {options} {dump}"  # it hangs under AddressSanitizer
    require("chromium")
    page = call(command, profile, path.as_uri(), timeout=120).stdout
    return html.unescape(re.search(r"<body>(.*)</body>", page, re.S)[1])
