"""How the program gets a page: it writes a context and a result to standard input, and reads standard output.

With no input it only checks that a page could be made.
"""

import json
import sys
from importlib.util import find_spec


def main() -> None:
    request = sys.stdin.buffer.read()
    for library in ("jinja2", "matplotlib", "pandas"):
        if find_spec(library) is None:
            sys.exit(f"{library} is not installed")
    if request:
        from epochcast.report.pages import rendered

        sys.stdout.buffer.write(rendered(**json.loads(request)).encode())


if __name__ == "__main__":
    main()
