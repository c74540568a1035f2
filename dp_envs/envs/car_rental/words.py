"""Car rental in words."""

from collections.abc import Callable
from dataclasses import dataclass

from dp_envs.layouts.moment import Moment
from dp_envs.narration.narrator import Narrator
from dp_envs.narration.wording import bar, counted
from dp_envs.support.arrays import Ints


@dataclass(frozen=True)
class RentalNarrator(Narrator):
    max_cars: int
    max_move: int
    cars_moved: Callable[[int, int, int], Ints]

    def cars(self, state: int) -> tuple[int, int]:
        return divmod(state, self.max_cars + 1)

    def moved(self, moment: Moment) -> int:
        """How many cars really went from B to A overnight."""
        if moment.previous_state is None or moment.action is None:
            return 0
        return int(
            self.cars_moved(*self.cars(moment.previous_state), moment.action - self.max_move)
        )

    def day(self, moment: Moment, lot: int) -> dict[str, int]:
        """The lot's requests, rentals and returns, where the moment has them."""
        names = [name for name in ("requests", "rentals", "returns") if name in moment.details]
        return {name: int(moment.details[name][lot]) for name in names}

    def diagram(self, moment: Moment) -> str:
        return "\n".join(
            f"{'AB'[lot]} {bar(cars, self.max_cars)} {counted(cars, 'car')}"
            + "".join(f", {name} {count}" for name, count in self.day(moment, lot).items())
            for lot, cars in enumerate(self.cars(moment.state))
        )

    def action_name(self, action: int) -> str:
        return _transfer(action - self.max_move)

    def _event(self, moment: Moment, before: int, action: int) -> str:
        if self.mdp.action_mask[before, action]:
            return f"Moved {self.action_name(action)}"
        return f"Paid for {abs(action - self.max_move)}, moved {_transfer(self.moved(moment))}"


def _transfer(move: int) -> str:
    if not move:
        return "no cars"
    return f"{counted(abs(move), 'car')} from {'B to A' if move > 0 else 'A to B'}"
