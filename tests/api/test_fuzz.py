"""Schemathesis, from the API's own OpenAPI document."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = os.environ.get("QUALGATE_TEST_FUZZ_EXAMPLES", "6")
# These call whatever address the settings hold, so they are fuzzed apart, while those are still the test's own.
CALLING_OUT = r"/(check|test|evaluator-trials|compare)$"
# This calls whatever address it is sent.
NEVER = r"/try$"
KNOWN = {"workflows": "shop", "suites": "core", "policies": "shop-core", "channels": "ops"}


@pytest.mark.parametrize("database_url", [pytest.param("sqlite", marks=pytest.mark.drill), "postgresql"], indirect=True)
def test_schemathesis_finds_no_server_error(each_api, tmp_path):
    api = each_api
    api.line.run(10)
    # With names that exist, requests get past the lookup.
    known = "".join(
        f'[[operations]]\ninclude-path-regex = "^/api/{kind}/[^/]+/"\nparameters = {{ "path.name" = "{name}" }}\n'
        for kind, name in KNOWN.items()
    )
    (tmp_path / "schemathesis.toml").write_text(known)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{api.url}/openapi.json",
        "--seed=1",
        "--no-color",
    ]
    command += ["--header", f"Authorization: {api.admin.headers['authorization']}", f"--max-examples={EXAMPLES}"]
    command += ["--phases=fuzzing", "--suppress-health-check=all", "--generation-database=none", "--no-shrink"]
    command += ["--checks=not_a_server_error,response_schema_conformance,status_code_conformance"]
    # With no `serve` behind it, /readyz is right to answer 503.
    for selection in (f"--include-path-regex={CALLING_OUT}", f"--exclude-path-regex={CALLING_OUT}|{NEVER}|readyz"):
        result = subprocess.run([*command, selection], cwd=tmp_path, capture_output=True, text=True, timeout=1800)
        assert result.returncode == 0, result.stdout[-8000:] + result.stderr
