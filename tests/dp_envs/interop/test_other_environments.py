"""Subclasses, old Gym's objects and environments that hold arrays."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import BlackjackEnv, FrozenLakeEnv, TaxiEnv

import dp_planners as dp
from dp_envs import MDP, InvalidModelError, SmallGridEnv


def overriding(base, change, **settings):
    class Changed(base):
        def step(self, action):
            return change(self, super().step, action)

    return Changed(**settings)


def costly(env, step, action):
    state, reward, *rest = step(action)
    return state, reward - 0.01, *rest


def windy(env, step, action):
    return step(0 if env.np_random.random() < 0.05 else action)


def never_ending(env, step, action):
    state, reward, _, *rest = step(action)
    return state, reward, False, *rest


def tiring(env, step, action):
    env.taken = getattr(env, "taken", 0) + 1
    state, reward, *rest = step(action)
    return state, reward - (env.taken % 50 == 0), *rest


def impatient(env, step, action):
    state, reward, terminated, _, info = step(action)
    return state, reward, terminated, state == 2, info


def counting(env, step, action):
    env.log = [*getattr(env, "log", [])[-3:], action]
    print("a step")
    *result, info = step(action)
    return *result, info | {"more": 1}


@pytest.mark.parametrize(
    ("base", "change"),
    [
        *((FrozenLakeEnv, each) for each in (costly, windy, tiring, impatient)),
        (TaxiEnv, never_ending),
        (SmallGridEnv, costly),
        (BlackjackEnv, costly),
    ],
)
def test_a_subclass_that_changes_step_is_refused(base, change):
    with pytest.raises(InvalidModelError, match="Changed does not follow its table"):
        dp.solve(overriding(base, change), gamma=0.9)


def test_a_step_that_is_replaced_on_the_object_is_refused():
    env = FrozenLakeEnv()
    plain = env.step
    env.step = lambda action: costly(env, plain, action)
    with pytest.raises(InvalidModelError, match=r"step paid -0\.01"):
        dp.solve(env)


@pytest.mark.parametrize("base", [FrozenLakeEnv, TaxiEnv, SmallGridEnv, BlackjackEnv])
def test_a_harmless_override_is_solved_and_left_as_it_was(base, capsys):
    env, plain = overriding(base, counting), base()
    env.reset(seed=1), plain.reset(seed=1)
    assert dp.solve(env, gamma=0.9).values == pytest.approx(dp.solve(plain, gamma=0.9).values)
    assert not hasattr(env, "log")
    assert not capsys.readouterr().out
    assert env.step(1)[:3] == plain.step(1)[:3]


def test_a_step_that_cannot_be_played_gets_advice():
    with pytest.raises(InvalidModelError, match=r"raised ValueError.*MDP\.from_table"):
        dp.solve(overriding(FrozenLakeEnv, lambda env, step, action: step(action)[:4]))


def test_a_start_that_reset_ignores_is_not_reported():
    class Elsewhere(FrozenLakeEnv):
        def reset(self, **options):
            super().reset(**options)
            self.s = 14
            return self.s, {}

    assert dp.solve(Elsewhere()).expected_return is None


class Old:
    def __init__(self):
        self.P, self.isd = {0: {0: [(1.0, 1, -1, False)]}, 1: {0: [(1.0, 1, 5, True)]}}, [0.5, 0.5]
        self.unwrapped = self


class OldWrapper:
    def __init__(self, env):
        self.env = env

    def __getattr__(self, name):
        return getattr(self.env, name)


def test_an_object_of_old_gym_is_read_with_its_start():
    time_limit = type("TimeLimit", (OldWrapper,), {"__module__": "gym.wrappers.time_limit"})
    for env in Old(), time_limit(Old()):
        assert dp.solve(env).expected_return == pytest.approx(4.5)
    env._max_episode_steps = 1
    assert dp.solve(env).expected_return == dp.score(env, "uniform").optimal_return == 2
    with pytest.raises(InvalidModelError, match="the wrapper OldWrapper"):
        dp.solve(OldWrapper(Old()))


class Chain(gym.Env):
    """Action 1 moves on, and the last state pays 1 a step. Any other action goes back."""

    def __init__(self, n_actions, axis, names=("P", "R"), ends=False):
        self.observation_space, self.action_space = map(gym.spaces.Discrete, (3, n_actions))
        moves = [np.eye(3)[[1, 2, 2] if action == 1 else [0, 0, 0]] for action in range(n_actions)]
        setattr(self, names[0], np.stack(moves, axis))
        setattr(self, names[1], np.eye(3)[2])
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {}

    def step(self, action):
        reward, self.at = self.at == 2, min(self.at + 1, 2) if action == 1 else 0
        return self.at, float(reward), self.ends and self.at == 2, False, {}


@pytest.mark.parametrize("n_actions", [2, 3])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("names", [("P", "R"), ("transition_matrix", "reward_matrix")])
def test_arrays_are_read_whichever_axis_is_the_actions(n_actions, axis, names):
    assert dp.solve(Chain(n_actions, axis, names), gamma=0.5).values == pytest.approx([0.5, 1, 2])


def test_arrays_that_hide_an_ending_are_refused():
    with pytest.raises(InvalidModelError, match="terminated=True, which P rules out"):
        MDP.from_env(Chain(2, 0, ends=True))


def test_arrays_with_no_rewards_get_advice():
    with pytest.raises(InvalidModelError, match=r"no R\. .*from_arrays"):
        MDP.from_env(Chain(2, 0, ("P", "secret")))
