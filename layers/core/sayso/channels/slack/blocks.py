"""Messages in Block Kit. Only our own words are ever `mrkdwn`: all other text is `plain_text`."""

import html
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sayso.channels.phrases import when
from sayso.channels.slack.identity import SLACK
from sayso.channels.summary import Placeholder, Summary
from sayso.channels.verdicts import Verdict
from sayso.core.text import unlinked, visible, visible_json

Block = dict[str, Any]

# A section holds 3,000 characters. A message has been seen to fail at about 11,000 in all.
_DESCRIPTION = 9000  # The rest is for buttons, mentions and links.
_SECTION = 2900
_HEADLINE = 1500
_PARAGRAPH = 1000
_LINE = 300
_MOST_VERDICTS = 4
_MOST_MENTIONS = 20
_LONGEST_COMMENT = 2000
_ICONS = {"waiting": ":raised_hand:", "good": ":white_check_mark:", "bad": ":x:", "plain": ":zzz:"}
_CUT = "This is cut to fit in Slack. Review shows it in full."


class Ticket(NamedTuple):
    """What a button or a dialog carries: the one request that it can answer."""

    run_id: str
    call_id: str
    digest: str

    def __str__(self) -> str:
        return " ".join(self)


def app_message(
    summary: Summary, ticket: Ticket, mentions: Sequence[str], member: str | None
) -> dict[str, Any]:
    """`member` is the requester's id, if Slack vouched for it and so can show their name."""
    blocks, is_cut = _describe(summary, member)
    if summary.is_open:
        if summary.offer and not is_cut:
            blocks.append(_context(_plain(summary.offer.explanation)))
        if mentions:
            users = " ".join(f"<@{_escape(user.upper())}>" for user in mentions[:_MOST_MENTIONS])
            blocks.append(_context(_markup(f"Approvers: {users}")))
        buttons = [_button(ticket, *button) for button in _buttons(summary, is_cut=is_cut)]
        blocks.append({"type": "actions", "elements": buttons})
    return _message(summary, blocks)


def link_message(summary: Summary, url: str) -> dict[str, Any]:
    blocks, _ = _describe(summary)
    link = f"*<{_escape(url)}|Review and decide>* (anyone in this channel can)"
    offer = [_context(_plain(summary.offer.invitation))] if summary.offer else []
    return _message(summary, [*blocks, _section(_markup(link)), *offer])


def placeholder_message(placeholder: Placeholder) -> dict[str, Any]:
    blocks = [
        _section(_markup(f"*{placeholder.title}*")),
        _section(_plain(placeholder.text, _PARAGRAPH)),
    ]
    return {"text": placeholder.title, "blocks": blocks}


def answer_message(text: str, note_if_cut: str = "") -> dict[str, Any]:
    """Others' words, in one message so that a retry never repeats a part of them."""
    blocks: list[Block] = []
    for piece in _pieces(visible(text.replace("\r\n", "\n"), keep_lines=True)):
        block = _section({"type": "plain_text", "text": _escape(piece), "emoji": False})
        if not _fits(json.dumps([*blocks, block], ensure_ascii=False), _DESCRIPTION):
            blocks.append(_context(_markup(f":scissors: {note_if_cut}")))
            break
        blocks.append(block)
    return {"text": _notification(text), "blocks": blocks}


def own_message(text: str) -> dict[str, Any]:
    return {"text": _notification(text), "blocks": [_section(_markup(_escape(text)))]}


def private_link(url: str) -> dict[str, Any]:
    text = f"*<{_escape(url)}|Open the review page>*\nThis link acts as you, so do not share it."
    return {"text": "Your link to the review page", "blocks": [_section(_markup(text))]}


def private_note(text: str) -> dict[str, Any]:
    return {"text": _notification(text), "blocks": [_section(_plain(text, _SECTION))]}


def dialog(summary: Summary, choice: str, metadata: str) -> Block:
    """Asks for the reason of a `reject`, or for the answer of a `respond`."""
    is_answer = choice == "respond"
    box = {"type": "plain_text_input", "action_id": "text", "multiline": True}
    field = {
        "type": "input",
        "block_id": "text",
        "optional": not is_answer,
        "label": _plain("Your answer" if is_answer else "Reason"),
        "hint": _plain("The agent reads this."),
        "element": box | {"max_length": _LONGEST_COMMENT},
    }
    verb = _plain("Answer" if is_answer else "Reject")
    return {
        "type": "modal",
        "callback_id": choice,
        "private_metadata": metadata,
        "title": verb,
        "submit": verb,
        "close": _plain("Cancel"),
        "blocks": [_section(_plain(summary.headline, _HEADLINE, keep_lines=True)), field],
    }


def refusal_dialog(text: str) -> Block:
    blocks = [_section(_plain(text, _SECTION))]
    return {"type": "modal", "title": _plain("Not recorded"), "blocks": blocks}


def _pieces(text: str) -> Iterator[str]:
    """Each fits a section once escaped, and ends with a line or a word where it can."""
    while text := text.lstrip("\n").rstrip():
        end = min(len(text), _SECTION)
        while not _fits(_escape(text[:end]), _SECTION):
            end = end * 9 // 10
        if end < len(text):
            breaks = (text.rfind(mark, end // 2, end) + 1 for mark in "\n ")
            end = next(filter(None, breaks), end)
        if piece := text[:end].rstrip():
            yield piece
        text = text[end:]


def _describe(summary: Summary, member: str | None = None) -> tuple[list[Block], bool]:
    """The blocks that tell of a call, and whether any of what a yes rests on is left out."""
    lines = [f"{visible(name)}: {visible_json(value)}" for name, value in summary.arguments.items()]
    parts = [(summary.headline, _HEADLINE), ("\n".join(lines) or "No arguments", _SECTION)]
    parts += [(text, _PARAGRAPH) for text in _paragraphs(summary)]
    headline, arguments, *paragraphs = (_section(_plain(*p, keep_lines=True)) for p in parts)
    is_cut = any(not _fits(_escape(visible(text, keep_lines=True)), most) for text, most in parts)
    tool = " ".join([f"{summary.tool}:", *summary.description.split()]).rstrip(":")
    origin = _plain(f"Asked by {summary.requester}, through the agent {summary.agent}")
    if member:
        origin = _markup(f"Asked by <@{_escape(member)}>, through the agent `{summary.agent}`")
    deadline = [_markup(f"Expires {_date(summary.deadline)}")] if summary.deadline else []
    blocks = [
        headline,
        _section(_markup(_status_line(summary))),
        *([] if summary.is_only_a_question else [_context(_plain(tool)), arguments]),
        *paragraphs,
        _context(origin, *deadline),
        *(_context(*_verdict(verdict)) for verdict in summary.verdicts[-_MOST_VERDICTS:]),
    ]
    while not _fits(json.dumps(blocks, ensure_ascii=False), _DESCRIPTION):
        blocks, is_cut = blocks[:-1], True
    if is_cut and summary.is_open:
        blocks.append(_section(_markup(f":scissors: _{_CUT}_")))
    return blocks, is_cut


def _paragraphs(summary: Summary) -> Iterator[str]:
    """Others' line breaks are written out, so that none of their words can pass for ours."""
    quotes = ([f"{quote.source}: {visible_json(quote.text)}"] for quote in summary.quotes)
    sections = ([heading, *lines] for heading, lines in summary.sections.items())
    for lines in filter(None, (summary.notes, *quotes, *sections)):
        yield "\n".join(map(visible, lines))


def _status_line(summary: Summary) -> str:
    icon = ":warning:" if summary.status == "unknown" else _ICONS[summary.tone]
    parts = [f"{icon} *{summary.status_text}*"]
    parts += [f"{summary.progress} approvals"] if summary.progress else []
    return " · ".join(parts + (["still waiting"] if summary.is_reminder else []))


def _buttons(summary: Summary, *, is_cut: bool) -> Iterator[tuple[str, str, str | None]]:
    if summary.status == "unknown":  # Settling it takes more care than one press.
        yield "review", "Review and settle", "primary"
        return
    if is_cut:
        yield "review", "Review", "primary"
    elif summary.status == "question" and "respond" in summary.choices:
        yield "respond", "Answer", "primary"
    elif "approve" in summary.choices:
        yield "approve", "Approve", "primary"
        for action, label in summary.offer.labels.items() if summary.offer else ():
            yield action, label, None
    if "reject" in summary.choices:
        yield "reject", "Reject", "danger"
    if not is_cut:
        yield "review", "Review", None


def _button(ticket: Ticket, action: str, label: str, style: str | None) -> Block:
    button = {"type": "button", "action_id": action, "text": _plain(label), "value": str(ticket)}
    return button | ({"style": style} if style else {})


def _verdict(verdict: Verdict) -> Iterator[Block]:
    if verdict.identity.provider == SLACK.name:
        yield _markup(f"<@{_escape(verdict.identity.subject)}> {verdict.did}{verdict.caveat}")
    else:
        yield _plain(f"{verdict.who} {verdict.did}{verdict.caveat}")
    if verdict.changes:
        yield _plain("; ".join(verdict.change_lines), _PARAGRAPH)
    if verdict.comment:
        yield _plain(f"“{verdict.comment}”")


def _message(summary: Summary, blocks: list[Block]) -> dict[str, Any]:
    return {"text": _notification(f"{summary.status_text}: {summary.headline}"), "blocks": blocks}


def _notification(text: str) -> str:
    """Slack reads a message's own `text` as markup, and looks for links in it."""
    return _fit(_escape(unlinked(visible(text.replace("\n", " ")))), _LINE)


def _plain(text: str, most: int = _LINE, *, keep_lines: bool = False) -> Block:
    shown = _escape(visible(text, keep_lines=keep_lines))
    return {"type": "plain_text", "text": _fit(shown, most), "emoji": False}


def _fit(text: str, most: int) -> str:
    if _fits(text, most):
        return text
    return text.encode("utf-16-le")[: 2 * most].decode("utf-16-le", errors="ignore") + "…"


def _fits(text: str, most: int) -> bool:
    """Slack may count a character outside the basic plane as two."""
    return len(text.encode("utf-16-le")) <= 2 * most


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


def _markup(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def _date(time: datetime) -> str:
    """Shown in each reader's own time zone."""
    return f"<!date^{int(time.timestamp())}^{{date_short_pretty}} at {{time}}|{when(time)}>"


def _section(text: Block) -> Block:
    """Without `expand`, Slack folds long text away and leaves Approve in view."""
    return {"type": "section", "text": text, "expand": True}


def _context(*elements: Block) -> Block:
    return {"type": "context", "elements": list(elements)}
