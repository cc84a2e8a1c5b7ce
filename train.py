"""Train a Bluke agent by self-play: the same as `bluke train`."""

import sys

from bluke_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
