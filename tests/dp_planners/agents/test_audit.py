import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from toy_text import CLIFF_WALKING, TAXI, needs_taxi_options

import dp_planners as dp
from dp_envs import ENV_IDS, FeatureObservation


class Claims(gym.Wrapper):
    """Plays one environment, and shows the table of another."""

    def __init__(self, played, claimed):
        super().__init__(played)
        self.P = claimed.unwrapped.P
        self.initial_state_distrib = claimed.unwrapped.initial_state_distrib


def kinds(env, **options):
    return {departure.kind for departure in dp.audit(env, **options).departures}


@pytest.mark.parametrize("env_id", [*ENV_IDS, "FrozenLake-v1"])
@pytest.mark.parametrize("steps", [20, 5000])
def test_honest_environments_pass(env_id, steps):
    report = dp.audit(env_id, steps=steps)
    assert report.ok, str(report)


@pytest.mark.parametrize("steps", [20, 5000])
def test_the_slippery_cliff_passes(steps):
    report = dp.audit(gym.make(CLIFF_WALKING, is_slippery=True), steps=steps)
    assert report.ok, str(report)


def test_states_are_read_behind_features_and_a_strict_environment_is_played_legally():
    report = dp.audit(FeatureObservation(gym.make("SweepRobot-v0", strict=True)), steps=3000)
    assert report.ok
    assert report.pairs_tried == report.n_pairs - 3  # No step starts in a final state.


@needs_taxi_options
def test_rainy_taxi_passes_and_the_fickle_passenger_is_caught():
    assert dp.audit(gym.make(TAXI, is_rainy=True)).ok
    taxi = gym.make(TAXI, fickle_passenger=True)
    report = dp.audit(taxi)
    assert not report.ok
    assert "which P rules out" in str(report)
    in_the_taxi = 4
    assert {list(taxi.unwrapped.decode(each.state))[2] for each in report.departures} == {
        in_the_taxi
    }


def test_wrong_frequencies_are_caught():
    floor = {"move_probability": 0.55, "stay_probability": 0.4}
    robots = gym.make("SweepRobotStochastic-v0", **floor), gym.make("SweepRobotStochastic-v0")
    assert ("frequency", 1, 0) in {each[:3] for each in dp.audit(Claims(*robots)).departures}
    # This has too many pairs for any one to be played often enough.
    lots = gym.make("CarRental-v0", return_rates=(3.5, 2)), gym.make("CarRental-v0")
    assert "frequency" in kinds(Claims(*lots), steps=3000)


@needs_taxi_options
def test_rain_that_the_table_alone_has_is_caught():
    taxis = gym.make(TAXI), gym.make(TAXI, is_rainy=True)
    assert kinds(Claims(*taxis), steps=3000) == {"frequency"}


def test_wrong_rewards_are_caught():
    robots = gym.make("SweepRobot-v0", rubbish_reward=3.001), gym.make("SweepRobot-v0")
    report = dp.audit(Claims(*robots), steps=3000)
    assert {each[:3] for each in report.departures} == {
        ("reward", 14, 0),
        ("reward", 18, 3),
        ("reward", 24, 1),
    }
    dearer = wrappers.TransformReward(gym.make("CarRental-v0", max_cars=5), lambda r: 1.1 * r)
    assert kinds(dearer, steps=5000) == {"reward"}
    broken = wrappers.TransformReward(gym.make("Dice18-v0"), lambda _: np.nan)
    assert kinds(broken, steps=10) == {"reward"}


def test_noise_around_the_listed_reward_is_no_departure():
    rng = np.random.default_rng(0)
    noisy = wrappers.TransformReward(gym.make("SmallGrid-v0"), lambda r: r + rng.normal())
    assert dp.audit(noisy, steps=5000).ok


def test_wrong_starts_are_caught():
    corridors = [gym.make("SweepRobot-v0", layout=layout) for layout in ("S.R", "..R")]
    assert kinds(Claims(*corridors), steps=2000) == {"start"}
    assert kinds(Claims(*corridors[::-1]), steps=2000) == {"start"}


def test_an_environment_with_no_table_is_refused():
    with pytest.raises(ValueError, match="no transition table"):
        dp.audit("CartPole-v1")
