"""Reading a report as its reader would."""

import base64
import re
from html import unescape


def text_of(path):
    """What a reader sees, with single spaces."""
    page = re.sub(r"(?s)<style>.*</style>", "", path.read_text(encoding="utf-8"))
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", page)).split())


def embedded(path, kind):
    return [
        base64.b64decode(each)
        for each in re.findall(rf'src="data:{kind}/\w+;base64,([^"]*)"', path.read_text("utf-8"))
    ]
