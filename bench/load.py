"""A real program to profile: the interpreter and its C libraries at ordinary work.

usage: load.py PROCESSES ROUNDS
"""

import collections
import json
import os
import random
import re
import sys
import zlib


def count_nodes(node: object) -> int:
    return 1 + sum(map(count_nodes, node)) if isinstance(node, list) else 1


def grow_tree(chance: random.Random, depth: int) -> object:
    if depth == 0:
        return chance.random()
    return [grow_tree(chance, depth - 1) for _ in range(chance.randint(2, 4))]


def work(rounds: int) -> None:
    chance = random.Random(1)
    for _ in range(rounds):
        text = json.dumps(grow_tree(chance, 7))
        count_nodes(json.loads(text))
        collections.Counter(sorted(re.findall(r"\d\d\d", text))).most_common(10)
        zlib.decompress(zlib.compress(text.encode(), 1))


def main() -> None:
    processes, rounds = int(sys.argv[1]), int(sys.argv[2])
    for _ in range(processes - 1):
        if os.fork() == 0:
            work(rounds)
            os._exit(0)
    work(rounds)
    for _ in range(processes - 1):
        os.wait()


if __name__ == "__main__":
    main()
