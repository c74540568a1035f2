"""The swim in words."""

from dataclasses import dataclass

from dp_envs.layouts.grid import around
from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator

_MOST_PLACES = 40


@dataclass(frozen=True)
class RiverNarrator(Narrator):
    left_reward: float
    right_reward: float

    def stretch(self, moment: Moment, span: int) -> range:
        """Up to `span` positions around the swimmer's."""
        return range(self.mdp.n_states)[around(moment.state, self.mdp.n_states, span)]

    def diagram(self, moment: Moment) -> str:
        places = self.stretch(moment, _MOST_PLACES)
        water = " ".join("@" if place == moment.state else "~" for place in places)
        return f"{water}  position {moment.state} of 0 to {self.mdp.n_states - 1}"

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if self.action_name(action) == "left":
            return "Drifted left" if moment.state < before else "Rested at the left end"
        if moment.state != before:
            return "Swam right" if moment.state > before else "Tried right: swept back"
        return "Won the reward upstream" if moment.reward else "Tried right: stayed"
