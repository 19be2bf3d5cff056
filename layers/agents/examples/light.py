"""One plugin with two policies: reading the light is free, and changing it needs approval."""

from examples import scratch_file
from sayso import Agent
from sayso.script import Line, Request, Say, call


class LightPlugin:
    """The state is in the device, never in the instance: each container has its own instance."""

    def get_state(self) -> str:
        """Say whether the light is on or off."""
        device = scratch_file("light.txt")
        switches = device.read_text().split() if device.exists() else []
        return switches[-1] if switches else "off"

    def change_state(self, new_state: bool) -> str:
        """Turn the light on or off.

        Args:
            new_state: True to turn it on, false to turn it off.
        """
        with scratch_file("light.txt").open("a") as device:
            print("on" if new_state else "off", file=device)
        return self.get_state()


def script(request: Request) -> Line:
    on = not any(word in request.user_text.lower() for word in ("关", "關", "off"))
    match request.results:
        case []:
            return call("LightPlugin-get_state")
        case [_]:
            # Some servers send text and a call together, and still give "stop" as the reason.
            switch = call("LightPlugin-change_state", new_state=on)
            return Say("好的，我来开灯。" if on else "好的，我来关灯。", (switch,), "stop")
        case [*_, last] if last.startswith(("on", "off")):
            return "灯已经打开了。" if last.startswith("on") else "灯已经关上了。"
        case _:
            return "抱歉，我没能改变灯的状态。"


plugin = LightPlugin()

light = Agent(
    "light",
    instructions="You control one light. Answer in the user's language.",
    auto=[plugin.get_state],
    gated=[plugin.change_state],
    script=script,
)
