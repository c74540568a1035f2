import pickle

import gymnasium as gym
import pytest
from toy_text import CLIFF_WALKING

from dp_envs import ENV_IDS, MDP, Coordinates
from dp_envs.layouts.layout import GridLayout, Layout, PlaneLayout


@pytest.mark.parametrize("env_id", [*ENV_IDS, "FrozenLake8x8-v1", CLIFF_WALKING])
def test_the_layout_travels_with_the_model(env_id):
    mdp = MDP.from_env(gym.make(env_id))
    assert type(mdp.layout) is not Layout
    for other in mdp.replace(gamma=0.5, start=1), mdp.unmasked(), pickle.loads(pickle.dumps(mdp)):
        assert other.layout == mdp.layout


def test_toy_text_maps_are_read_top_row_first():
    lake = MDP.from_env(gym.make("FrozenLake-v1", desc=["SFH", "FFG"])).layout
    assert (lake.marks, lake.cells().tolist()) == ("S.H..G", [[3, 4, 5], [0, 1, 2]])
    assert MDP.from_env(gym.make(CLIFF_WALKING)).layout.marks == "." * 36 + "SXXXXXXXXXXG"


def test_new_labels_bring_their_own_layout():
    mdp = gym.make("SmallGrid-v0").unwrapped.mdp
    assert mdp.replace(state_labels="abcdefghijklmnop").layout.state_name(2) == "c"
    wide = mdp.replace(state_labels=Coordinates((2, 8))).layout
    assert (type(wide), wide.shape) == (GridLayout, (2, 8))
    named = mdp.replace(action_labels="wxyz").layout
    assert (type(named), named.action_name(1)) == (PlaneLayout, "x")


def test_a_layout_of_another_size_is_refused():
    with pytest.raises(ValueError, match=r"layout must have \(16, 4\)"):
        gym.make("SmallGrid-v0").unwrapped.mdp.replace(layout=Layout("", range(3), range(4)))


@pytest.mark.parametrize("name", ["TaxiEnv", "FrozenLakeEnv", "CliffWalkingEnv"])
def test_a_namesake_of_a_toy_text_environment_is_a_plain_list(name):
    env = type(name, (gym.Env,), {"P": {0: {0: [(1.0, 0, 1.0, True)]}}})()
    assert MDP.from_env(env).layout == Layout(name, range(1), range(1))


def test_taxis_states_are_named_as_it_decodes_them():
    taxi = gym.make(next(name for name in gym.registry if name.startswith("Taxi"))).unwrapped
    layout = MDP.from_env(taxi).layout
    assert layout.state_name(taxi.encode(3, 1, 2, 0)) == "328 (3,1) Y>R"
    assert layout.state_name(taxi.encode(0, 4, 4, 3)) == "99 (0,4) T>B"
