import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { type TestContext, test } from "node:test";
import { type Surroundings, findServer, searchPathWith } from "../src/server/discovery";
import { PrivateEnvironment, findPython } from "../src/server/privateEnvironment";

const SERVER = "echo mlir-analyzer 1.0";

/** A folder of shell scripts that stand for servers and interpreters. */
function machine(context: TestContext) {
  const root = mkdtempSync(path.join(tmpdir(), "discovery "));
  context.after(() => rmSync(root, { recursive: true }));
  const at = (file: string) => path.join(root, file);
  function write(file: string, script = SERVER): string {
    mkdirSync(path.dirname(at(file)), { recursive: true });
    writeFileSync(at(file), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return at(file);
  }
  const around = (changes: Partial<Surroundings> = {}): Surroundings => ({
    setting: "",
    trusted: true,
    folders: [at("project")],
    interpreters: [at("chosen/bin/python")],
    searchPath: at("bin"),
    home: at("home"),
    cwd: root,
    ...changes,
  });
  return {
    at,
    write,
    around,
    find: (changes?: Partial<Surroundings>) => findServer(around(changes), String),
  };
}

test("the order is setting, interpreter, .venv, PATH, private copy", async (context) => {
  const { write, find } = machine(context);
  assert.equal(await find(), undefined);
  const privateCopy = write("private/mlir-analyzer");
  for (const folder of ["private", "bin", "project/.venv/bin", "chosen/bin"]) {
    const better = write(`${folder}/mlir-analyzer`);
    assert.equal(await find({ privateCopy }), better);
  }
  const setting = write("elsewhere/server");
  assert.equal(await find({ privateCopy, setting }), setting);
});

test("the setting may be a name, or start at the home or workspace folder", async (context) => {
  const { write, find } = machine(context);
  const settings = {
    "~/a": "home/a",
    "${workspaceFolder}/b": "project/b",
    "tools/c": "project/tools/c",
    d: "bin/d",
  };
  for (const [setting, file] of Object.entries(settings)) {
    const expected = write(file);
    assert.equal(await find({ setting }), expected);
  }
});

test("a bad setting is an error that names the cause, though PATH has a server", async (context) => {
  const { at, write, find } = machine(context);
  write("bin/mlir-analyzer");
  await assert.rejects(find({ setting: at("absent") }), /mlir-analyzer\.path .* no such file/);
  await assert.rejects(
    find({ setting: write("other", "echo clang 19") }),
    /it is not mlir-analyzer/,
  );
  await assert.rejects(
    find({ setting: write("broken", "echo no module lark >&2; exit 1") }),
    /no module lark/,
  );
});

test("a broken candidate is passed over", async (context) => {
  const { write, find } = machine(context);
  write("project/.venv/bin/mlir-analyzer", "exit 127");
  const working = write("bin/mlir-analyzer");
  assert.equal(await find(), working);
});

test("nothing from an untrusted workspace is run", async (context) => {
  const { at, write, around, find } = machine(context);
  for (const file of [
    "project/.venv/bin/mlir-analyzer",
    "project/.venv/bin/python3",
    "chosen/bin/mlir-analyzer",
  ]) {
    write(file, `touch "${at("ran")}"; ${SERVER}`);
  }
  const inside = at("project/.venv/bin");
  const untrusted = {
    trusted: false,
    searchPath: [inside, path.relative(".", inside)].join(path.delimiter),
  };
  assert.equal(await find(untrusted), undefined);
  await assert.rejects(find({ ...untrusted, setting: ".venv/bin/mlir-analyzer" }), /untrusted/);
  await assert.rejects(findPython(around(untrusted)), /Python 3\.11 or later/);
  assert.equal(existsSync(at("ran")), false);
});

test("a Python that is too old is passed over", async (context) => {
  const { write, around } = machine(context);
  write("bin/python3", "exit 1");
  const recent = write("bin/python3.12", "exit 0");
  assert.equal(await findPython(around()), recent);
});

test("the private copy counts only when this very wheel was installed in full", async (context) => {
  const { at, write } = machine(context);
  const pythonWith = (pip: string) =>
    write("python", `mkdir "$4/bin"; cp "${write("pip", pip)}" "$4/bin/python"`);
  const environment = new PrivateEnvironment(at("venv"), at("wheel"));
  await assert.rejects(environment.install(pythonWith("exit 0"), {}), /no wheel/);
  write("wheel/a.whl", "first");
  await assert.rejects(
    environment.install(pythonWith("echo no network >&2; exit 1"), {}),
    /no network/,
  );
  assert.equal(await environment.executable(), undefined);
  await environment.install(pythonWith("exit 0"), {});
  assert.match((await environment.executable()) ?? "", /venv-\w+\/bin\/mlir-analyzer$/);
  write("wheel/a.whl", "second");
  assert.equal(await environment.executable(), undefined);
});

test("compilers are sought in the tool paths first, but not in an untrusted workspace", () => {
  const around = {
    setting: "",
    trusted: true,
    folders: ["/w"],
    interpreters: [],
    searchPath: "/bin",
    home: "/h",
    cwd: "/w",
  };
  const paths = ["build/bin", "~/llvm"];
  assert.equal(searchPathWith(paths, around), "/w/build/bin:/h/llvm:/bin:/w/.venv/bin:/w/venv/bin");
  assert.equal(searchPathWith(paths, { ...around, trusted: false }), "/bin");
});
