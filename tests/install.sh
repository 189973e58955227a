#!/usr/bin/env bash
# Install tdlab into a clean environment outside the checkout, and use it there.
# It installs a freshly built wheel, or the argument, such as git+file:///path/to/tdlab. PYTHON picks the interpreter.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'kill ${lab:-} 2>/dev/null || true; rm -rf "$scratch"' EXIT
cd "$scratch"

"${PYTHON:-python3}" -m venv venv
PATH=$scratch/venv/bin:$PATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
[ $# = 1 ] || pip wheel --no-deps --wheel-dir dist "$checkout"
pip install --no-compile "${1:-$(echo dist/*.whl)}"

tdlab --version
tdlab train cliff --seed 0 --plot cliff.png | grep 'is optimal'
test -s cliff.png
tdlab completion bash | bash -n

if tdlab lab --no-browser 2>refusal; then exit 1; fi
grep -F "pip install '.[lab]'" refusal
pip install --no-compile 'tdlab[lab]'
mkfifo address
tdlab lab --no-browser --port 0 --json >address &
lab=$!
python - <<'END'
import json, urllib.request

url, direct = json.loads(open("address").readline())["url"], urllib.request.build_opener(urllib.request.ProxyHandler({}))
for name in "", "lab.js", "grid.js", "lab.css", "setup":
    assert direct.open(url + name).read()
print("The lab serves its page.")
END
