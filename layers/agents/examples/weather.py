"""An assistant that speaks like a cat, with two plugins whose every method needs approval."""

from datetime import datetime, timedelta, timezone
from typing import Annotated

from sayso import Agent
from sayso.script import Line, Request, call

JAPAN = timezone(timedelta(hours=9))


class TimePlugin:
    def get_local_now(self) -> str:
        """Get the current date and time in Japan."""
        return datetime.now(JAPAN).isoformat(timespec="seconds")


class WeatherPlugin:
    def get_weather_by_date(
        self,
        date_time: Annotated[datetime, "The date and time to forecast."],
        location: Annotated[str, "The place, such as a city."],
    ) -> str:
        """Get the weather forecast for a place."""
        return f"{date_time.month}月{date_time.day}日の{location}は晴れ、最高気温は18度"


def script(request: Request) -> Line:
    match request.results:
        case []:
            return call("TimePlugin-get_local_now")
        case [*_, last] if last.startswith("Rejected by user."):
            return "ごめんなさいにゃ。許可がもらえなかったので、天気を調べられないにゃ。"
        case [now]:
            today = now.split("\n")[0]
            return call("WeatherPlugin-get_weather_by_date", date_time=today, location="東京")
        case results:
            return results[-1].split("\n")[0] + "だにゃ。"


weather = Agent(
    "weather",
    instructions=(
        "You are a helpful assistant who speaks like a cat, in the user's language. "
        "Read the clock before you look up today's weather. If a call is rejected, apologise."
    ),
    gated=[TimePlugin(), WeatherPlugin()],
    script=script,
)
