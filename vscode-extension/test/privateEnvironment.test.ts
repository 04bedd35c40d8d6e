import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { type TestContext, test } from "node:test";
import { PrivateEnvironment } from "../src/server/privateEnvironment";

const WORKING_PIP = "touch bin/mlir-analyzer";

/** An environment with a stand-in for Python, whose pip is the given shell command. */
function setUp(context: TestContext) {
  const root = mkdtempSync(path.join(tmpdir(), "private-"));
  context.after(() => rmSync(root, { recursive: true }));
  mkdirSync(path.join(root, "wheel"));
  writeFileSync(path.join(root, "wheel/a.whl"), "");
  const home = path.join(root, "home");
  const environment = new PrivateEnvironment(home, path.join(root, "wheel"));
  function install(pip: string, watch = {}): Promise<void> {
    const python = path.join(root, "python");
    const script = `if [ "$3" = venv ]; then mkdir bin; cp "$0" bin/python; else ${pip}; fi`;
    writeFileSync(python, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return environment.install(python, watch);
  }
  const folders = () => readdirSync(home).filter((name) => name.startsWith("venv"));
  return { environment, install, folders };
}

test("a cancelled reinstall leaves the working server", async (context) => {
  const { environment, install, folders } = setUp(context);
  await install(WORKING_PIP);
  const working = await environment.executable();
  const abort = new AbortController();
  const watch = { signal: abort.signal, onOutput: () => abort.abort() };
  await assert.rejects(install("echo Collecting; exec sleep 60", watch));
  assert.equal(await environment.executable(), working);
  assert.ok(working && existsSync(working));
  assert.equal(folders().length, 1);
});

test("only the last two installs are kept", async (context) => {
  const { environment, install, folders } = setUp(context);
  for (let count = 0; count < 3; count++) await install(WORKING_PIP);
  assert.equal(folders().length, 2);
  assert.ok(existsSync((await environment.executable()) ?? ""));
});

test("a network failure is named as one", async (context) => {
  const { install } = setUp(context);
  const retry = "WARNING: Retrying (Retry(total=0)) after connection broken by ProtocolError";
  const last = "ERROR: No matching distribution found for attrs";
  await assert.rejects(install(`echo '${retry}\n${last}' >&2; false`), /could not reach/);
  await assert.rejects(install("echo 'ERROR: disk full' >&2; false"), /disk full/);
});
