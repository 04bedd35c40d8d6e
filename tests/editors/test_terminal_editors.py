"""Neovim, Helix and Emacs, each set up as docs/editors.md says, show a finding and apply its fix."""

import json
import subprocess

from tests.editors import harness
from tests.support import real_tool


def test_neovim_applies_a_fix_and_runs_the_function(tmp_path):
    nvim, file, setup = real_tool("nvim"), harness.example(tmp_path), tmp_path / "setup.lua"
    setup.write_text(harness.documented_setup("lua"))
    command = [nvim, "--clean", "-n", "--headless", "-l", harness.HERE / "neovim.lua", setup, file]
    seen = json.loads(harness.output_of(command, harness.environment(tmp_path)))
    assert seen["message"].startswith(harness.MESSAGE)
    assert seen["underlined"] == "%blank = tensor.empty"
    assert seen["stats"]["allocations"] == 0
    harness.assert_hoisted(file)


def test_emacs_applies_a_fix(tmp_path):
    emacs, file, setup = real_tool("emacs"), harness.example(tmp_path), tmp_path / "setup.el"
    setup.write_text(harness.documented_setup("elisp"))
    command = [emacs, "--batch", "-l", harness.HERE / "emacs.el", setup, file]
    seen = json.loads(
        harness.output_of(command, {**harness.environment(tmp_path), "HOME": str(tmp_path)})
    )
    assert harness.MESSAGE in seen["message"]
    assert seen["underlined"] == "%blank = tensor.empty"
    harness.assert_hoisted(file)


def test_helix_applies_a_fix(tmp_path):
    hx, tmux, file = real_tool("hx"), real_tool("tmux"), harness.example(tmp_path)
    languages = tmp_path / "config/helix/languages.toml"
    languages.parent.mkdir(parents=True)
    languages.write_text(harness.documented_setup("toml"))

    def terminal(*words):
        # A relative path, since that of a socket may not be long.
        command = [tmux, "-u", "-f", "/dev/null", "-S", "socket", *words]
        env = harness.environment(tmp_path)
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8"
        ).stdout

    def screen():
        return terminal("capture-pane", "-p")

    def see(text, present=True):
        harness.wait_for(lambda: (text in screen()) == present, screen)

    try:
        terminal("new-session", "-d", "-x", "200", "-y", "40", hx, file.name)
        see("●")
        terminal("send-keys", "]", "d")
        see(harness.MESSAGE)
        terminal("send-keys", "Space", "a")
        see("Move `%offset`")
        terminal("send-keys", "Enter")
        see("[+]")
        see("●", present=False)
        # The command line's pop-up hides `[+]` before the file is saved, so wait for the exit.
        terminal("send-keys", ":write-quit", "Enter")
        harness.wait_for(lambda: not terminal("list-sessions"), screen)
    finally:
        terminal("kill-server")
    harness.assert_hoisted(file)
