"""Gymnasium's Blackjack, against published figures and against the game itself."""

import gymnasium as gym
import numpy as np
import pytest

import dp_planners as dp

RULES = [
    ({}, -0.043113),
    ({"sab": True, "natural": True}, -0.043113),
    ({"sab": False}, -0.046556),
    ({"sab": False, "natural": True}, -0.025729),
]


@pytest.mark.parametrize(("rules", "best"), RULES)
def test_each_rule_set_has_its_value_and_step_follows_the_table(rules, best):
    env = gym.make("Blackjack-v1", **rules)
    plan = dp.solve(env)
    assert plan.expected_return == pytest.approx(best, abs=1e-6)
    assert dp.score(env, plan).regret == 0
    assert dp.audit(env, steps=5000).ok


def test_the_plan_is_the_textbooks_and_takes_the_games_own_observations():
    plan = dp.solve("Blackjack-v1")
    # Sutton and Barto's figure 5.2: the least total on which to stick, from an ace up to a ten.
    least = {0: [17, 13, 13, 12, 12, 12, 17, 17, 17, 17], 1: [19, *[18] * 7, 19, 19]}
    for ace, totals in least.items():
        for showing, total in enumerate(totals, 1):
            hits = [plan((hand, showing, ace)) for hand in range(12, 22)]
            assert hits == [hand < total for hand in range(12, 22)]
    assert plan.value_of((21, 10, 1, "natural")) == pytest.approx(12 / 13)
    assert plan.value_of((21, 10, 1)) < 0.9
    with pytest.raises(ValueError, match="no state"):
        plan((3, 1, 0))


def test_predict_takes_one_observation_or_a_batch():
    plan, batch = dp.solve("Blackjack-v1"), [(12, 2, 0), (21, 2, 1)]
    assert plan.predict(batch[0])[0].tolist() == plan.predict(np.array(batch[0]))[0].tolist() == 1
    assert plan.predict(np.array(batch))[0].tolist() == [1, 0]
    many = gym.make_vec("Blackjack-v1", 3)
    observations, _ = many.reset(seed=0)
    assert plan.predict(observations)[0].tolist() == list(
        map(plan, zip(*observations, strict=True))
    )


def test_an_agent_is_scored_on_what_it_is_shown_as_it_plays():
    env = gym.make("Blackjack-v1")
    table = {(total, card, ace): total < 20 for total, card, ace in np.ndindex(22, 11, 2)}
    exact = dp.score(env, table.__getitem__).expected_return
    assert dp.score(env, table).expected_return == exact
    played = [episode.total_reward for episode in dp.rollout(env, table, episodes=4000, seed=0)]
    assert np.mean(played) == pytest.approx(exact, abs=0.06)
    flat = gym.wrappers.FlattenObservation(env)
    assert dp.score(flat, lambda seen: seen[:32].argmax() < 20).expected_return == exact


def test_a_plan_its_policy_and_its_own_call_play_alike():
    env, plan = gym.make("Blackjack-v1"), dp.solve("Blackjack-v1")
    played = [dp.rollout(env, each, episodes=50, seed=1) for each in (plan, plan.policy, plan.plan)]
    played.append(dp.rollout(gym.wrappers.FlattenObservation(env), plan, episodes=50, seed=1))
    assert all(episodes == played[0] for episodes in played)
