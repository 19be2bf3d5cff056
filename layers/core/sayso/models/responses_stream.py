"""Following the events of a Responses stream."""

from sayso.models import sizes
from sayso.models.loose import Fields, fields


class ResponsesStream:
    """The last event holds the whole reply, so the others matter only for their text."""

    def __init__(self) -> None:
        self.is_over = self.is_whole = False
        self._reply: Fields = {"output": []}
        self._is_commentary = False
        self._gap = ""
        self._length = 0

    def add(self, event: Fields) -> str:
        match event:
            case {"type": "response.output_item.added", "item": dict(item)}:
                self._is_commentary = item.get("phase") == "commentary"
                self._gap = "\n\n" if self._length else ""
            case {"type": "response.output_text.delta", "delta": str(text)} if text:
                return "" if self._is_commentary else self._counted(text)
            case {"type": "response.output_item.done", "item": item}:
                self._reply["output"].append(item)
            case {"type": "response.completed" | "response.incomplete" | "response.failed" as kind}:
                last = fields(event.get("response"))
                output = last.get("output") or self._reply["output"]  # Some do not repeat it.
                self._reply = {"status": kind.removeprefix("response."), **last, "output": output}
                self.is_over = self.is_whole = True
        return ""

    def reply(self) -> Fields:
        return self._reply

    def _counted(self, text: str) -> str:
        text, self._gap = self._gap + text, ""
        self._length += len(text)
        sizes.check_length(self._length)
        return text
