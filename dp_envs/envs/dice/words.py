"""The dice game in words."""

from dataclasses import dataclass

from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator
from dp_envs.narration.wording import bar


@dataclass(frozen=True)
class DiceNarrator(Narrator):
    target: int
    prize: float

    def total(self, moment: Moment) -> int:
        """The real total, which the state forgets on stopping."""
        if self.stopped(moment) and moment.previous_state is not None:
            return moment.previous_state
        return moment.state

    def stopped(self, moment: Moment) -> bool:
        return moment.action is not None and self.action_name(moment.action) == "stop"

    def roll(self, moment: Moment) -> int:
        """The face that came up, or 0 if the die was not rolled."""
        return 0 if moment.previous_state is None else self.total(moment) - moment.previous_state

    def diagram(self, moment: Moment) -> str:
        total = self.total(moment)
        return f"{bar(total, self.target)} total {total}, target {self.target}"

    def _event(self, moment: Moment, before: int, action: int) -> str:
        excess, rolled = self.total(moment) - self.target, f"Rolled {self.roll(moment)}"
        if before >= self.target:
            return "The game is over"
        if self.stopped(moment):
            return f"Stopped {-excess} short"
        if excess < 0:
            return rolled
        return f"{rolled}: {excess} over" if excess else f"{rolled}: on target!"
