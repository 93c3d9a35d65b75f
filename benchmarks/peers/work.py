"""The work that every side does, and the clients' journal, from which it is checked and its rounds are timed."""

import time
from pathlib import Path
from typing import NamedTuple

STEPS = (1, 3)  # what each client adds to every weight
PATIENCE_SECONDS = 600


class Work(NamedTuple):
    title: str
    rounds: int
    size: int  # of the model, in 4-byte floats
    target: int  # how many times the fastest peer's speed fedflow should have


WORK = {
    "round": Work("Each further round, tiny model", 100, 10, 50),
    "job": Work("Submit to finish, one round, tiny model", 1, 10, 20),
    "large": Work("A round with a 40 MB model", 5, 10_000_000, 3),
}
METHOD = (
    "Two clients add 1 and 3 to one array of floats, and note when they got it and what it held; nothing is evaluated. "
    "A job is timed from the submit call until its status, asked for every 50 ms, is success. Starting the servers, "
    "the submitter's imports and sign-in, and a first job are not counted. A round is the mean time between the starts "
    "of a job's rounds, leaving out the first. A side whose rounds wait for polls runs fewer of them. In each run the "
    "sides take turns, and only one has processes at a time."
)


def train(weights, step, journal):
    with Path(journal).open("a") as file:
        file.write(f"{step} {time.monotonic()} {weights[-1]}\n")
    return weights + step


def round_starts(journal, rounds):
    """When the later client began each round. Fails unless both began every round with the right average."""
    rows = [[float(word) for word in line.split()] for line in journal.read_text().splitlines()]
    due = [number * sum(STEPS) / len(STEPS) for number in range(rounds)]
    times = []
    for step in STEPS:
        own = [(when, weight) for client, when, weight in rows if client == step]
        if (got := [round(weight, 3) for _, weight in own]) != due:
            raise RuntimeError(f"the client that adds {step} was given the weights {got}, not {due}")
        times.append([when for when, _ in own])
    return [max(each) for each in zip(*times, strict=True)]


def round_seconds(starts):
    return (starts[-1] - starts[1]) / (len(starts) - 2)


def status_pause(rounds):
    """Only a one-round job's end is timed. Asking as often in a longer one would slow its rounds."""
    return 0.05 if rounds == 1 else 1


def poll(probe, what, pause=0.1):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return value
