"""Gymnasium environments that expose their tables. Importing this package registers them."""

from dp_envs.car_rental import CarRentalEnv
from dp_envs.coin_gambler import CoinGamblerEnv
from dp_envs.dice import DiceAction, DiceEnv
from dp_envs.features import FeatureObservation, VectorFeatureObservation, state_features
from dp_envs.layouts.grid import Cell, Move
from dp_envs.layouts.labels import Coordinates
from dp_envs.layouts.moment import Moment
from dp_envs.model.factored import Factor
from dp_envs.model.mdp import MDP
from dp_envs.model.validation import InvalidModelError
from dp_envs.registration import ENV_IDS, register_environments, register_mdp
from dp_envs.room import Room
from dp_envs.shaping import PotentialShaping
from dp_envs.small_grid import SmallGridEnv
from dp_envs.sweep_robot import SweepRobotEnv
from dp_envs.tabular_env import TabularEnv
from dp_envs.vector_env import TabularVectorEnv

__all__ = [
    "ENV_IDS",
    "MDP",
    "CarRentalEnv",
    "Cell",
    "CoinGamblerEnv",
    "Coordinates",
    "DiceAction",
    "DiceEnv",
    "Factor",
    "FeatureObservation",
    "InvalidModelError",
    "Moment",
    "Move",
    "PotentialShaping",
    "Room",
    "SmallGridEnv",
    "SweepRobotEnv",
    "TabularEnv",
    "TabularVectorEnv",
    "VectorFeatureObservation",
    "register_mdp",
    "state_features",
]

register_environments()
