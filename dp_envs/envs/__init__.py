"""Our environments, one to a folder, and their ids."""

from dp_envs.core.registration import register
from dp_envs.envs.grid_world import classics

_GRID_WORLD = "dp_envs.envs.grid_world.rules:GridWorldEnv"
_SLIPS = {"move_probability": 0.8, "stay_probability": 0.15, "skid_probability": 0.05}

ENV_IDS = (
    register("SweepRobot-v0", "dp_envs.envs.sweep_robot.rules:SweepRobotEnv"),
    register("SweepRobotStochastic-v0", "dp_envs.envs.sweep_robot.rules:SweepRobotEnv", _SLIPS),
    register("CarRental-v0", "dp_envs.envs.car_rental.rules:CarRentalEnv"),
    register("Dice18-v0", "dp_envs.envs.dice.rules:DiceEnv"),
    register("SmallGrid-v0", "dp_envs.envs.small_grid.rules:SmallGridEnv"),
    register("CoinGambler-v0", "dp_envs.envs.coin_gambler.rules:CoinGamblerEnv", time_limit=None),
    register("GridWorld-v0", _GRID_WORLD),
    register("FourByThree-v0", _GRID_WORLD, classics.FOUR_BY_THREE),
    register("JumpGrid-v0", _GRID_WORLD, classics.JUMP_GRID),
    register("WindyGrid-v0", _GRID_WORLD, classics.WINDY_GRID),
    register("RiverSwim-v0", "dp_envs.envs.river_swim.rules:RiverSwimEnv"),
)
