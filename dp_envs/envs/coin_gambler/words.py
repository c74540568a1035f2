"""The gambler's game in words."""

from dataclasses import dataclass

from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator
from dp_envs.narration.wording import bar


@dataclass(frozen=True)
class GamblerNarrator(Narrator):
    goal: int

    def flip(self, moment: Moment) -> str | None:
        """The side that came up, or None if no coin was flipped. Heads wins."""
        before, stake = moment.previous_state, moment.action
        if before is None or not stake or not self.mdp.action_mask[before, stake]:
            return None
        return "Heads" if moment.state > before else "Tails"

    def diagram(self, moment: Moment) -> str:
        return f"{bar(moment.state, self.goal)} capital {moment.state}, goal {self.goal}"

    def action_name(self, action: int) -> str:
        return f"stake {action}"

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if before in (0, self.goal):
            return "The game is over"
        if self.flip(moment) is None:
            return f"Illegal stake of {action}: forfeited"
        ending = {0: ": ruined", self.goal: ": goal reached!"}.get(moment.state, "")
        return f"Staked {action} and {'won' if moment.state > before else 'lost'}{ending}"
