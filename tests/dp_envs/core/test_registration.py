import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec

from dp_envs import ENV_IDS, MDP, TabularEnv, TabularVectorEnv
from dp_envs.core.registration import register


class PayOnceEnv(TabularEnv):
    def __init__(self, prize, **options):
        super().__init__(MDP.from_table([[[(1.0, 0, prize, True)]]]), **options)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_a_spec_read_back_from_json_makes_both_forms(env_id):
    spec = EnvSpec.from_json(gym.spec(env_id).to_json())
    single, many = gym.make(spec).unwrapped, gym.make_vec(spec, 2)
    assert isinstance(many, TabularVectorEnv)
    assert type(many.single_env) is type(single)
    assert many.mdp.P[1] == single.P[1]
    assert many.max_episode_steps == spec.max_episode_steps


def test_one_line_gives_a_new_class_both_forms_and_a_picture():
    env_id = register("PayOnce-v0", f"{__name__}:PayOnceEnv", {"prize": 7.0})
    try:
        many = gym.make_vec(env_id, 2, render_mode="rgb_array")
        many.reset(seed=0)
        assert many.step([0, 0])[1].tolist() == [7, 7]
        assert many.render()[0].shape == (720, 960, 3)
        assert gym.make(env_id, prize=2.0).unwrapped.P[0][0] == [(1, 0, 2, True)]
    finally:
        del gym.registry[env_id]
