"""The costs that no peer is raced on: other criteria, the readers, scale and a first run."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import dp_planners as dp
from benchmarking import models
from benchmarking.measuring import fastest, milliseconds, peak_megabytes, show
from benchmarking.peers import timed
from dp_envs import MDP, Room


def room(size: int, **settings: Any) -> gym.Env:
    layout = Room.random(size, rubbish=3, seed=0)
    return gym.make("SweepRobotStochastic-v0", layout=layout, **{"gamma": 0.99, **settings})


def seconds(call: Callable[[], Any]) -> float:
    return fastest(lambda: timed(lambda: None, lambda _: call())).total


def process_seconds(program: str, **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | environment)
    return time.perf_counter() - start


def features() -> None:
    env, costly, garnet = room(300), room(300, step_cost=0.01), models.garnet(100_000, 10, 10)
    plan, mixing = dp.solve(env), MDP.from_pairs(*garnet)
    blocks = [garnet.transitions[action::10] for action in range(10)]
    table = {state: dict(actions) for state, actions in room(200).unwrapped.P.items()}
    cars = {"max_cars": 200, "max_move": 50, "request_rates": (30, 40), "return_rates": (30, 20)}
    calls = {
        "300 by 300 room: solve": lambda: dp.solve(env),
        "... evaluate the plan": lambda: dp.evaluate(env, plan),
        "... evaluate the uniform policy": lambda: dp.evaluate(env, "uniform"),
        "... horizon 100": lambda: dp.solve(env, horizon=100),
        "... horizon 100, with its policy": lambda: dp.solve(env, horizon=100).policy,
        "... gamma 1, with its policy": lambda: dp.solve(env, gamma=1).policy,
        "... gamma 1, with a step cost": lambda: dp.solve(costly, gamma=1).policy,
        "garnet100k: average reward": lambda: dp.solve(mixing, criterion="average"),
        "Car rental, 200 cars: make and solve": lambda: dp.solve(gym.make("CarRental-v0", **cars)),
        "Make a 1000 by 1000 room (from_outcomes)": lambda: room(1000),
        "from_pairs, 10 million transitions": lambda: MDP.from_pairs(*garnet),
        "from_arrays, the same": lambda: MDP.from_arrays(blocks, np.zeros(100_000)),
        "from_table, 200 by 200 room": lambda: MDP.from_table(table),
        "from_function, the same": lambda: MDP.from_function(
            lambda s, a: table[s][a], list(table), range(4)
        ),
    }
    rows = [[name, milliseconds(seconds(call))] for name, call in calls.items()]
    show("Other work", ["Task", "ms"], rows)


def criteria() -> None:
    def cars(count: int) -> gym.Env:
        rates = {
            "request_rates": (0.15 * count, 0.2 * count),
            "return_rates": (0.15 * count, 0.1 * count),
        }
        return gym.make("CarRental-v0", max_cars=count, max_move=count // 4, **rates)

    rooms = [room(size, step_cost=0.01) for size in (100, 316)]
    rentals = [cars(count) for count in (20, 65)]
    soft = {"planner": dp.PolicyIteration(epsilon=0.1)}
    tasks = {
        "room, gamma 0.99": (rooms, {}),
        "... with tol=1e-6": (rooms, {"tol": 1e-6}),
        "... gamma 1": (rooms, {"gamma": 1}),
        "... horizon 100": (rooms, {"horizon": 100}),
        "... epsilon-soft": (rooms, soft),
        "car rental, gamma 0.9": (rentals, {}),
        "... average reward": (rentals, {"criterion": "average"}),
        "... horizon 100 ": (rentals, {"horizon": 100}),
        "... epsilon-soft ": (rentals, soft),
    }
    rows = []
    for name, (envs, options) in tasks.items():
        rows.append([name])
        for env in envs:
            call = partial(lambda env, options: dp.solve(env, **options).policy, env, options)
            cost = milliseconds(seconds(call)), f"{peak_megabytes(call):,.0f}"
            rows[-1] += f"{env.observation_space.n:,}", *cost
    show(
        "Each criterion, at two sizes", ["Solve and policy", *["States", "ms", "Peak MB"] * 2], rows
    )


def scale() -> None:
    rows = []
    for size in 316, 1000, 3163:
        tracemalloc.start()
        env = room(size)
        model_bytes = tracemalloc.get_traced_memory()[0]
        run = timed(lambda env=env: env, dp.solve)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sweeps = [
            seconds(
                lambda env=env, count=count: dp.solve(
                    env, dp.ValueIteration(), max_iterations=count
                )
            )
            for count in (1, 21)
        ]
        rows.append(
            [
                f"{size * size:,}",
                f"{run.solve:.2f}",
                f"{run.values.error_bound:.1e}",
                milliseconds((sweeps[1] - sweeps[0]) / 20),
                f"{model_bytes / 1e6:,.0f}",
                f"{peak_bytes / 1e6:,.0f} ({peak_bytes / model_bytes:.1f}x)",
            ]
        )
    headers = [
        "States",
        "Solve, s",
        "Bound",
        "ms a sweep",
        "Model, MB",
        "Peak of make and solve, MB",
    ]
    show("Scale: a stochastic room at gamma 0.99", headers, rows)


def first_run() -> None:
    program = (
        "import gymnasium as gym, dp_envs, dp_planners as dp;"
        "room = dp_envs.Room.random(300, rubbish=3, seed=0);"
        "dp.solve(gym.make('SweepRobotStochastic-v0', layout=room, gamma=0.99))"
    )
    with tempfile.TemporaryDirectory() as cache:
        times = [process_seconds(program, NUMBA_CACHE_DIR=cache) for _ in range(3)]
    rows = [["the first ever, which compiles", f"{times[0]:.2f}"], ["later", f"{min(times):.2f}"]]
    show("A fresh process that makes and solves the 300 by 300 room", ["Run", "s"], rows)
