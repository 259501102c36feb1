"""Separates what a person wrote in a reply from the mail that they quoted."""

import re

import quotequail
from lxml import etree, html

# quotequail is quadratic in both, so it is shown only where a quote begins.
_PROBED_LINES = 300
_PROBED_WIDTH = 300

_CHINESE_DIVIDER = re.compile(r"-{3,} ?(原始邮件|原始郵件|回复的原邮件) ?-{3,}|发件人[:：].*")
_ATTRIBUTION = re.compile(r".*(\d{4}|@).*[:：]")
_SIGNATURE = re.compile(r"--|(Sent from my|Get Outlook for) \S.{0,60}|发自我的.{1,20}")


def mark_quotes(markup: str) -> str:
    """Reduces each `blockquote` to the `>` that stands for a quote in plain text."""
    tree = etree.fromstring(markup.encode(), html.HTMLParser(encoding="utf-8"))
    if tree is None:
        return ""
    for quote in list(tree.iter("blockquote")):
        del quote[:]
        quote.text = ">"
    return etree.tostring(tree, encoding="unicode", method="html")


def without_quotes(text: str) -> str:
    """Keeps what stands above, between and below the quotes, up to the signature."""
    lines = text.strip().split("\n")
    start = _start_of_quote(lines)
    rest = [n for n in range(start, len(lines)) if lines[n].strip()]
    # After an introduction of up to two lines, a quote is either marked or runs to the end.
    marked = next((n for n in rest[:3] if _is_quoted(lines[n])), len(lines))
    kept = []
    for line in lines[:start] + lines[marked:]:
        if _SIGNATURE.fullmatch(line.strip()):
            break
        if not _is_quoted(line):
            kept.append(line.rstrip())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


def _start_of_quote(lines: list[str]) -> int:
    probe = [line.strip()[:_PROBED_WIDTH] for line in lines[:_PROBED_LINES]]
    for n, line in enumerate(probe):
        # Other languages' introductions are put in the words that quotequail knows.
        following = "".join(probe[n + 1 : n + 3])
        if _CHINESE_DIVIDER.fullmatch(line):
            probe[n] = "--- Original Message ---"
        elif _is_quoted(following) and not _is_quoted(line) and _ATTRIBUTION.fullmatch(line):
            probe[n] = "On a day, someone wrote:"
    found = quotequail.unwrap("\n".join(probe))
    if found is None:
        return len(lines)
    return found["text_top"].count("\n") + 1 if "text_top" in found else 0


def _is_quoted(line: str) -> bool:
    return line.lstrip().startswith(">")
