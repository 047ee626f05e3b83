"""Builds, serialises and parses many small objects. Run it with PYTHONMALLOC=malloc."""

import json
import re

WORD = re.compile(r"[a-z]+\d*")


def tree(depth: int) -> dict[str, object]:
    children = [tree(depth - 1) for _ in range(4)] if depth else []
    return {"name": f"node{depth}", "weights": [depth * 1.5, depth + 1000], "children": children}


def main() -> None:
    words = 0
    for _ in range(6):
        text = json.dumps(tree(7))
        json.loads(text)
        words += len(sorted(word.upper() for word in WORD.findall(text)))
    print(words)


main()
